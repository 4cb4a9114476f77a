"""How a server is reached. It is decided here once, so that requests and git cannot disagree."""
