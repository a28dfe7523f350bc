"""From a published message to the log, and from there or from the stream to each subscription's backlog."""
