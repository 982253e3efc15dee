"""The processes that run Airflow's triggers."""
