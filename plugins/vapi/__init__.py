"""The vapi importer."""
