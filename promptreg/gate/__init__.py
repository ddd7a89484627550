"""The gate: statistics, statuses and the verdict. It is pure, and draws samples through functions that it is given."""
