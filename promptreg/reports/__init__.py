"""Reports: pure functions from a run to text.

There is a file for each place that a report goes to: terminal.py, markdown.py, html.py, junit.py and actions.py.
They start from the run's causes (causes/), order their rows by rows.py, and take their words from marks.py and the
files that end in _text.py, so that all say the same.
"""
