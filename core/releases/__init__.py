"""What becomes of an agent when a model is released or shut down."""
