"""How does the model bear many requests at once? Start at run.py."""
