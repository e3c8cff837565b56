"""Ties sessions to commits, and follows those through amend, rebase and squash. See docs/links.md."""
