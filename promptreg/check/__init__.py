"""Did this change make the answers worse? Start at run.py."""
