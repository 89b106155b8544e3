"""What every feature needs: storage, refusals, secrets, the outbox and outgoing HTTP."""
