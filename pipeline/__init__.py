"""From markers to complete, annotated runs, and the queues of the work that follows."""
