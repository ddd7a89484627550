"""Importing a promptfoo project."""
