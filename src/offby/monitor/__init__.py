"""The deployed loop: events in; totals, windows, segments, comparison and drift kept."""
