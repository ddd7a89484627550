"""The questions that promptreg answers beside the check. Each folder has its search, statistics and report."""
