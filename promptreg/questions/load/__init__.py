"""The load test, which asks how the model bears many requests at once. Start at run.py."""
