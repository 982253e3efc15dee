"""The main process: which rows it holds, and what it writes when. It imports no Airflow, and so no plugin."""
