"""Reads and writes a git repository. Nothing here changes the work tree, the index or HEAD."""

from memorybot.git.default_branch import DefaultBranch, find_default
from memorybot.git.history import UNDATED, BlameLine, LogEntry, ReflogEntry, commit_time
from memorybot.git.objects import BOT_EMAIL, TreeEntry, bot_identity, tree_entries
from memorybot.git.places import common_dir_at, remote_address
from memorybot.git.repository import Repository
from memorybot.git.runner import (
    FETCH,
    LITERAL,
    NO_PROMPTS,
    OFFLINE,
    PUSH,
    REMOTE,
    CloneError,
    GitError,
    UnreadableObjectError,
    without_credentials,
)

__all__ = [
    "BOT_EMAIL",
    "FETCH",
    "LITERAL",
    "NO_PROMPTS",
    "OFFLINE",
    "PUSH",
    "REMOTE",
    "UNDATED",
    "BlameLine",
    "CloneError",
    "DefaultBranch",
    "GitError",
    "LogEntry",
    "ReflogEntry",
    "Repository",
    "TreeEntry",
    "UnreadableObjectError",
    "bot_identity",
    "commit_time",
    "common_dir_at",
    "find_default",
    "remote_address",
    "tree_entries",
    "without_credentials",
]
