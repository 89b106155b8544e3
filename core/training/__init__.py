"""Datasets of an agent's good conversations, and models trained on them."""
