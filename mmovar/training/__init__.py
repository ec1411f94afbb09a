"""Training and testing under MMEngine's Runner."""
