"""What a change affects, and the requests that follow."""
