"""A file for each format in which pre-trained weights are kept."""
