"""Getting a suite and keeping it healthy: init, import, mine, paraphrase, audit and the editors' schemas."""
