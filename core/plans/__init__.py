"""Plans, and the ledger of what each workspace reserves and uses."""
