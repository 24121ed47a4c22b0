"""The registry of connector and evaluator types, and the loading of users' code."""
