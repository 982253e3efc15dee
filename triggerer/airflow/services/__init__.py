"""The processes that work for a node with Airflow's own code, and run no trigger."""
