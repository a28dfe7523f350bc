"""Each push subscription's backlog, and the records of what became of its messages."""
