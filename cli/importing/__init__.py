"""Importing files: what they hold and lack, and sending them to the server."""
