from .due import Reason
from .due import due_scores as owed_scores

__all__ = ["Reason", "owed_scores"]
