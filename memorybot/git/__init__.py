"""The repository. Nothing here touches the work tree, the index or HEAD."""

from memorybot.git.dates import UNDATED, commit_time
from memorybot.git.default_branch import DefaultBranch, find_default
from memorybot.git.objects import BOT_EMAIL, TreeEntry, UnreadableObjectError, bot_identity, tree_entries
from memorybot.git.places import common_dir_at, remote_address
from memorybot.git.process import (
    FETCH,
    LITERAL,
    NO_PROMPTS,
    OFFLINE,
    PUSH,
    REMOTE,
    CloneError,
    GitError,
    without_credentials,
)
from memorybot.git.repository import Repository

__all__ = [
    "BOT_EMAIL",
    "FETCH",
    "LITERAL",
    "NO_PROMPTS",
    "OFFLINE",
    "PUSH",
    "REMOTE",
    "UNDATED",
    "CloneError",
    "DefaultBranch",
    "GitError",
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
