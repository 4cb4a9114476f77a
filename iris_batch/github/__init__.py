"""GitHub's API: logging in, and listing the repositories."""
