"""The CrewAI target."""
