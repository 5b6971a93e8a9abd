"""The life of `portero serve`: its lines, the HTTP API, webhooks and metrics."""
