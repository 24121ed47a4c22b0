"""What one run and its conversation show of a silent failure. No I/O, and no model."""
