"""Keeping one comment up to date on a pull request: GitHub (Enterprise too), Gitea and GitLab."""
