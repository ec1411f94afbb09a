"""Measure models and wordings on labelled videos."""
