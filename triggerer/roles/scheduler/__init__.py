"""The scheduler role: reads the DAG folder, makes runs, and prunes old ones."""
