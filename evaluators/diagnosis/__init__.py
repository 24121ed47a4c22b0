"""Why a failed run failed: by code where it can tell, and otherwise by a model."""
