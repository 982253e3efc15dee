"""How a trigger is driven to its event, the same in every mode."""
