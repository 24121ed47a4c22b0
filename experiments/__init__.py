"""Plays cases on agents: one call, one trial, and a whole experiment."""
