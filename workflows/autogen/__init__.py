"""The AutoGen target."""
