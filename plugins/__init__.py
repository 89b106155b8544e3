"""The layer for pluggy hooks and built-in plugins. It may import core only."""
