"""What `up` runs: PostgreSQL, Valkey, the API and the workers, as supervised processes."""
