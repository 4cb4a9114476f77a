"""How git is run, for the reads of a cycle and for the clones of `foreach` alike."""
