"""The load test behind `portero bench`."""
