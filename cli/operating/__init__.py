"""What an operator does with the stores themselves, and not through the API."""
