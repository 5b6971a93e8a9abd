"""Portero: the doorkeeper of a telephone service."""
