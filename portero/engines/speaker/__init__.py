"""Speaker verification. Start at `verifier`."""
