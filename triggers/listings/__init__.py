"""What the systems with folders share: one listing for many waits, and what is new since the last one."""
