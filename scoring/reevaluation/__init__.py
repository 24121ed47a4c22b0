"""Scores stored runs, without running an agent."""
