"""The main loops of child processes, each a `Host` to the users' code that it runs."""
