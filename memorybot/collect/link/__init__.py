"""Ties sessions to commits, and follows those through amend, rebase and squash. See docs/links.md."""

from memorybot.collect.link.activity import activity_of, find_commit, note_activity
from memorybot.collect.link.update import link_sessions

__all__ = ["activity_of", "find_commit", "link_sessions", "note_activity"]
