"""Alerts: rules on the latest runs, and the messages that they send."""
