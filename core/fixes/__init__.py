"""Fix proofs: patching a prompt, and proving that the patch mends its tests and harms no other."""
