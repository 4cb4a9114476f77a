"""How text reaches stdout, stderr and the logs. `cli/` decides what is said."""
