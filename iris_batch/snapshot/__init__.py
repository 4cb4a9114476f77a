"""A snapshot's records: writing them, reading them back, and reporting on them."""
