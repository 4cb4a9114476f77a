"""One cycle: what is read when, by which worker, and when it ends."""
