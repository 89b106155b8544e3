"""Graders: a team's own standard for its production conversations."""
