"""Settings, languages, and the files that people write."""
