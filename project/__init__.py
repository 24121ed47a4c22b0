"""Settings, the open store and stored jobs. Assembles, imports, exports and deletes runs."""
