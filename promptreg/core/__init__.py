"""The nouns that every other package speaks in. Nothing here reads a file or calls a model."""
