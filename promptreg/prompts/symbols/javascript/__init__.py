"""The symbols of JavaScript and TypeScript files. Start at values.py."""
