"""Decides which scores are due, and makes them: in a batch, live, or by a person."""
