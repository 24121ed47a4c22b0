"""One connector for each kind of agent."""
