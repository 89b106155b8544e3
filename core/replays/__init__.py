"""Tests, expectations and the engine that replays them."""
