"""Blame: which commit and which lines broke these cases?"""
