"""How connectors reach agents: processes, threads and HTTP."""
