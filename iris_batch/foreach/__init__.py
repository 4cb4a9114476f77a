"""Runs the user's command for each pending repository. Only this folder clones anything."""
