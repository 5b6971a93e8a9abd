"""Dialogue scripts: an `actor` plays the caller in a `script`, on one of three kinds of `stage`."""
