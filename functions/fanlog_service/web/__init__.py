"""What any HTTP API shares: requests, responses, models, paging, and the boundary that catches errors."""
