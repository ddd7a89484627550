"""What runs and how: variants and their hunks, and the ways of taking one sample of a variant on a case."""
