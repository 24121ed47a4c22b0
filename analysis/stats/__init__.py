"""Stored runs, counted and summed without reading them."""
