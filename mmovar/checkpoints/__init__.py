"""What a stored model is, and how it is read, written, vetted, averaged and converted."""
