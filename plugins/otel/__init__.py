"""The otel importer."""
