"""What a caller can do, whichever API it comes through, and the jobs that span capabilities."""
