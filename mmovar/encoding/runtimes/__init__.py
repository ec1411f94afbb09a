"""How the image encoder is run."""
