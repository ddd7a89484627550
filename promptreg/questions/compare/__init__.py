"""Compare: does one model or version pass more often than another? Start at run.py."""
