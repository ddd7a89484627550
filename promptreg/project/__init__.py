"""Config, prompts and cases, read from a tree."""
