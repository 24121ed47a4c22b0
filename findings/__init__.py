"""Findings: each is one recurring problem, and all its runs."""
