"""Statistics, statuses and the verdict. Pure: samples come in through a function that the caller gives."""
