"""Blame: which lines of an edit broke these cases?"""
