"""Runs other programs under limits, and sees to it that nothing of theirs is left behind."""
