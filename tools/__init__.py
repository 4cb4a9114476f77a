"""Programs that the Makefile runs, such as the demo and the benchmark. They are not installed."""
