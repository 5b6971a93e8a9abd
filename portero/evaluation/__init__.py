"""Trials, error rates, reports and benchmarks."""
