"""Fix: what is the smallest change that makes this run green?"""
