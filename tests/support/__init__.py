"""What the tests stand on: a fake model provider, and the real product."""
