"""Accumulators that forget: by count, by event time and by decay, and whole curves."""
