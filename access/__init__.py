"""Projects, keys, people, roles and the audit log."""
