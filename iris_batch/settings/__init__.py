"""Flags, variables and files become one frozen record."""
