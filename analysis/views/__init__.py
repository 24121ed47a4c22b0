"""What the terminal, the pages, Python and MCP show of runs, conversations, jobs and experiments."""
