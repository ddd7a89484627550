"""The nouns that every other package speaks in, what users may write, and what is stored."""
