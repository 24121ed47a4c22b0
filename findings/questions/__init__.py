"""Questions about the runs, which the judge's model answers one run at a time. They change no verdict."""
