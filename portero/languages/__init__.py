"""A folder for each language, with its number grammar and its prompts."""
