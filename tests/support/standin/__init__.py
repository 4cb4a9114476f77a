"""A stand-in for GitHub on loopback, for the tests, the demo and the benchmark."""
