"""Push: sending what is in a subscription's backlog, and retrying it."""
