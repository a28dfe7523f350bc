"""The retained log: appending, retention and reading."""
