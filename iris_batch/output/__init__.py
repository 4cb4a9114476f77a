"""How text reaches stdout and stderr."""
