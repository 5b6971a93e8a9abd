"""Trials, error rates, reports, and the two papers' methods."""
