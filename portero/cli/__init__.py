"""The commands. They parse, call and print; what is slow to import is imported when it is run."""
