"""What `search` and `predict --fast` need of a plain model, without seconds of imports.

A whole model leaves it in the store, having checked that it gives the same answers.
"""
