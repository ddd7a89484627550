"""The worker for Python: it loads the project's functions and calls them. `protocol.py` describes its messages.

It also runs in an app's own Python, which may be 3.9 and has no promptreg. So it imports only the standard library, and
its own modules by relative names.
"""
