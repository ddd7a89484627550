"""The check: did this change make the answers worse? planning/ finds what is affected, and run.py runs it."""
