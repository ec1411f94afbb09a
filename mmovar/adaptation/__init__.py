"""Evaluating wordings, and fitting on stored features."""
