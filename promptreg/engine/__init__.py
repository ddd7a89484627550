"""Drawing and scoring samples: the scheduler, the models of a run, the judge, embeddings and the cache."""
