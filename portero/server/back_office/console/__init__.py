"""The console: pages that are rendered here, with no script and nothing from another host."""
