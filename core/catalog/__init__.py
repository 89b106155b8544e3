"""The operator's providers and models, with their list prices."""
