"""Git, trees (a commit or the working tree), the base and the hook."""
