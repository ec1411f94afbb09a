"""From videos on disk to the lists that training and testing read."""
