"""Drawing and scoring samples: concurrency, conversations, the judge, embeddings and the cache."""
