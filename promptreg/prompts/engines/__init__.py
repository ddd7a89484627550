"""The template languages, and the limits on what a template may do."""
