"""Reports: pure functions from a run to text.

There is a file for each place that a report goes to: terminal.py, markdown.py, html.py, junit.py and actions.py.
They order their rows by rows.py, and take their words from marks.py, case_text.py, run_text.py and cost_text.py, so
that all say the same.
"""
