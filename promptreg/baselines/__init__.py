"""A project's baselines: their files, versions and history, and whether they are stale."""
