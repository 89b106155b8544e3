"""Model checks and comparisons of configurations."""
