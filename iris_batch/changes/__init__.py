"""Compares a snapshot with the baseline, records the result, and orders the work. All offline."""
