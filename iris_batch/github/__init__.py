"""GitHub's API: which repositories there are."""
