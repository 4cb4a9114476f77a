"""Gets a repository from the server: as a bare clone or a mirror, and then as a working copy."""
