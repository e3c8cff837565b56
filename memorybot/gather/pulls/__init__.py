"""Merged pull requests: their descriptions, review threads and commit messages."""
