"""Turns flags, variables and files into one frozen record of what the user chose."""
