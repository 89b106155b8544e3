"""The langsmith importer."""
