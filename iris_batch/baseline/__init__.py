"""The baseline: its records, how each event changes one, and its file."""
