"""Reads many runs: reports, comparisons, gates, calibration, and the views that all front ends share."""
