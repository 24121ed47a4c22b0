"""Scores production runs as they settle."""
