"""Changes for the worse in many runs, since a time or with a version."""

from .shift import Shift
from .streams import find_shifts

__all__ = ["Shift", "find_shifts"]
