"""What is kept of a stream: totals, windows, segments and the table of scores."""
