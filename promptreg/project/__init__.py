"""A project's config, prompts and cases, read from the working tree or from a commit."""
