"""Turning a run into baselines, or refusing to."""
