"""The last stage: adds what captures saw."""
