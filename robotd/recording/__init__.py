"""Recordings: the recorder process, the link that feeds it, and the run files it writes."""

FORMAT = "1"
UNFINISHED = ".part"
DAMAGED = ".damaged"
