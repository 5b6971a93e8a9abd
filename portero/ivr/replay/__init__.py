"""Recorded calls, run through the dialogue again: Portero's `own`, and `foreign` ones on `tape`."""
