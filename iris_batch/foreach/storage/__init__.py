"""The folders in which `foreach` keeps something for each repository from run to run."""
