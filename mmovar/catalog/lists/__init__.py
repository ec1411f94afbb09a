"""Readers of users' lists, label files and class folders."""
