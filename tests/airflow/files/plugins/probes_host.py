def loopback():
    """The host name that Airflow's processes give for themselves, and so the one at which they look for each other."""
    return "127.0.0.1"
