"""`promptreg suggest`: proposing inputs and checks, and keeping the checks that an experiment proves."""
