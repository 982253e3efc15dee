"""Files on a disk that the node can see."""
