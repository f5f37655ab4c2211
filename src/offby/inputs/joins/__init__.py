"""Rows that belong together by their ids: predictions and labels, and models in long format."""
