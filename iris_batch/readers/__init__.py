"""One attempt at one remote: its digest, or why there is none."""
