"""Each account's list of the numbers that no text may go to."""
