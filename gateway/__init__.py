"""The layer for the Chat Completions data path. It may import plugins and core only."""
