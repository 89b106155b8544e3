"""Alerts, the channels that carry them, and their delivery."""
