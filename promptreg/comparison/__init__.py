"""Holding samples against the baseline: the gate's steps, joined to the sampler."""
