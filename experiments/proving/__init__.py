"""From a finding to a verified change: its runs are replayed, and judged by whatever made the finding."""
