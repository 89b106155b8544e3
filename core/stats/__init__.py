"""Statistics. No I/O."""
