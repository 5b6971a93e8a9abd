"""Dialogue scripts, the callers who follow them, and the load test."""
