"""Load tests: a prompt's cases at several levels of concurrency, uncached and without retries."""
