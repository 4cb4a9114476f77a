"""Tells how a run goes: on stderr, in the progress bar and in runs.jsonl."""
