"""Decides which scores are owed, and makes them: in a batch, live, or by a person."""
