"""The route to a server. It is decided here once, so that requests and git cannot disagree."""
