"""How outside systems are named and reached, and how their secrets are kept out of sight."""
