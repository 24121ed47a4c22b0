"""What differs between two sets of runs, and when a figure changed."""
