"""Reports, comparisons and gates of experiments."""
