"""The braintrust importer."""
