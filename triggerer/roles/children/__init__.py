"""The node's side of its child processes: starting, pooling, answering and killing them."""
