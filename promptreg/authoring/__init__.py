"""Getting a suite and keeping it healthy: init, scan, add, import, mine, paraphrase, audit and the editors' schemas."""
