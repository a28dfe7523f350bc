"""The JSON API: each route parses a request, calls a use case and renders the result."""
