"""How git is run, for the readers and for `foreach` alike.

Each of the two starts the process itself. A reader's git stays in its worker's process group and
gets a limit on its memory, since it only lists refs. A git of `foreach` runs beside others in one
process, so it leads a session of its own, and it may need much memory to unpack a clone.
"""
