"""The two readers. Each makes one attempt at one remote, and returns its digest or raises."""
