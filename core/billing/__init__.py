"""Metering the answers of the operator's models, and closing each month into a statement."""
