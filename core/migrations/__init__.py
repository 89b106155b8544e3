"""The database's schema and its history, kept by Alembic."""
