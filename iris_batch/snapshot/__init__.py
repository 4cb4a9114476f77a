"""The records, and the offline work on stored ones."""
