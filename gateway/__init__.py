"""The Chat Completions data path: a raw ASGI app, mounted in the API or run alone."""
