"""Training and testing a config with MMEngine's Runner."""
