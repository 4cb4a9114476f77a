"""The baseline, its comparison with a snapshot, and the formats of the result. All offline."""
