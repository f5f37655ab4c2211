"""One record for each metric, and the columns that a choice of them needs."""
