"""Checks and settings, parsed from metrics.yml or from keyword arguments."""
