"""Pre-trained image-text models: how their files are read, and how their towers are run."""
