"""Fit a head to labelled videos."""
