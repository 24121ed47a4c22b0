"""The agent and suite of `spanjudge demo`."""
