"""The ways to reach a model: one file for each protocol, and the HTTP, retries and identity that they share."""
