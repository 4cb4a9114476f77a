"""What the offline commands print, for people and for programs."""
