"""Graders and signals: a team's own standard for its conversations, and its own questions about them."""
