"""What the systems share to reach a server: connections' extras, TLS, pools of sessions, and the rate of requests."""
