"""Runs one cycle: decides what is read when and by which worker, and when the cycle ends."""
