"""All that is stored or fingerprinted.

Later releases must open these files, so the field names are fixed, and their meaning changes only with a new `format`.
"""
