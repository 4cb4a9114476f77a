"""Programs for developers: the demo, the benchmark and the soak. They are not shipped."""
