"""Running the project's own code in other processes.

That lets the base's code and the head's run side by side, and keeps a crash or a print out of the report.

- `process.py` starts and stops any program, and keeps the end of its standard error.
- `protocol.py` sends calls to one worker process: `_python/` for Python, or `_worker.mjs` for JavaScript.
- `shared.py` has the `Worker` that checks, transforms, providers and built prompts share. An app has its own.
- `command.py` runs a program to its end.
- `environment.py` makes a commit's checkout the code that Python imports.
- `observation.py` learns which files the code opens, from the start-up files in `_site/`.
- `janitor.py` kills the processes that an app leaves behind.
"""
