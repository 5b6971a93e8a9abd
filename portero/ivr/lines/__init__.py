"""The kinds of line that a call can come in on. Each implements `line.Line`."""
