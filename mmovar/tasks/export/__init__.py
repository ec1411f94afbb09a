"""Write a model for use elsewhere."""
