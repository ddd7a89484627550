"""The symbols of Python files. Start at values.py."""
