"""Results laid out once, as blocks that the terminal, Markdown, notebooks and pages each draw."""
