"""Dramatiq workers and the relay that feeds them from the outbox."""
