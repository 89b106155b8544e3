"""Workspaces, their members and credentials, and the audit log."""
