"""Agents, their configurations and their declared outcomes."""
