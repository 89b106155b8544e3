"""Chat Completions: calling a model, reading its answer and pricing it."""
