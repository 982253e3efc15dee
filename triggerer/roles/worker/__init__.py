"""The worker role: runs tasks' steps, in its own processes or through a remote executor."""
