"""An agent's gateway: its upstreams, keys and stage, and the log of its requests."""
