"""Models: one file a protocol, with retries and identity."""
