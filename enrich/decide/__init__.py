"""The third stage: picks a run's input, answer, ending, agent and usage, and says what it could not."""
