"""People's labels: which runs to label, and how far a score agrees with them."""
