"""Replay through the model's API: spanjudge stands between an unchanged agent and its model."""
