"""History, the work tree, remotes and settings."""

import os
import re
import tempfile
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from memorybot.disk import read_file
from memorybot.git.default_branch import find_default
from memorybot.git.history import (
    LOG_FORMAT,
    REFLOG_FORMAT,
    BlameLine,
    LogEntry,
    ReflogEntry,
    parse_blame,
    parse_log,
    parse_reflog,
)
from memorybot.git.places import common_dir_at, remote_address
from memorybot.git.process import LITERAL, OFFLINE, REMOTE, GitError
from memorybot.git.refs import Refs, commit_here

# No ignore rule applies there, and git refuses the question.
_OUT_OF_REACH = re.compile(r"is outside repository|is beyond a symbolic link|is in submodule")
# A file with a NUL this near its start is binary to git.
_SNIFFED_BYTES = 8000
_BRANCH_NOTES = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class Repository(Refs):
    """None, False and empty are git's answers. Where it could not answer, `GitError` is raised."""

    def default_branch(self) -> str | None:
        return find_default(self).name

    def log(
        self,
        revisions: str | Collection[str],
        *options: str,
        paths: Collection[str] = (),
        offline: bool = False,
        mailmap: bool = False,
    ) -> list[LogEntry]:
        """Return the commits that `git log` lists, newest first unless an option says otherwise.

        `revisions` is one revision or range, or any number of them; none gives no commits. `options` are
        those that choose and order commits, such as `-1`, `--no-walk`, `--first-parent` or `--grep=...`.
        `paths` are literal. With `offline`, a partial clone fails rather than fetch. With `mailmap`,
        people have the names that .mailmap gives them.
        """
        layout = LOG_FORMAT.replace("%an", "%aN").replace("%cn", "%cN") if mailmap else LOG_FORMAT
        return list(parse_log(self._log(layout, revisions, options, paths, offline)))

    def commit_ids(
        self,
        revisions: str | Collection[str],
        *options: str,
        paths: Collection[str] = (),
        offline: bool = False,
    ) -> list[str]:
        """Return only the ids of the commits that `log` would, which is quicker for a long history."""
        return self._log("%H", revisions, options, paths, offline).decode().split("\0")[:-1]

    def _log(
        self,
        layout: str,
        revisions: str | Collection[str],
        options: Collection[str],
        paths: Collection[str],
        offline: bool,
    ) -> bytes:
        if not revisions:
            return b""
        wanted = os.fsencode(revisions if isinstance(revisions, str) else "\n".join(revisions))
        command = (
            "log",
            "-z",
            "--no-show-signature",
            f"--format={layout}",
            *options,
            "--stdin",
            "--",
            *paths,
        )
        return self._execute(command, wanted + b"\n", LITERAL | (OFFLINE if offline else {}))

    def reflog(self, *options: str, refs: Collection[str] = ()) -> list[ReflogEntry]:
        """Return the reflog entries of `refs`, or of those that an option such as `--all` names, newest first."""
        command = (
            "log",
            "--walk-reflogs",
            "-z",
            "--no-show-signature",
            "--date=unix",
            f"--format={REFLOG_FORMAT}",
        )
        wanted = os.fsencode("".join(f"{ref}\n" for ref in refs))
        return list(parse_reflog(self._execute((*command, *options, "--stdin", "--"), wanted, {})))

    def blame(
        self, path: str, *options: str, ignored: Collection[str] = (), offline: bool = False
    ) -> list[BlameLine]:
        """Return the lines of a work tree's file, each with the commit that last changed more than its spacing.

        `options` are those of `git blame`, such as `-L1,9`, `-M` or `-C`. The `ignored` commits are
        passed over, and those that the user's settings list are not.
        """
        command = ("blame", "--line-porcelain", "-w", "--no-textconv", "--no-ignore-revs-file", *options)
        with tempfile.TemporaryDirectory() as folder:
            # A file, since `--ignore-rev` refuses a commit that this clone lacks.
            listing = Path(folder, "ignored")
            listing.write_text("".join(f"{sha}\n" for sha in ignored))
            arguments = (*command, f"--ignore-revs-file={listing}", "--", path)
            return list(parse_blame(self._execute(arguments, b"", LITERAL | (OFFLINE if offline else {}))))

    def has_uncommitted(self, path: str) -> bool:
        # Without the first variable, `git status` would refresh the index.
        env = {"GIT_OPTIONAL_LOCKS": "0"} | LITERAL
        return bool(self.run("status", "--porcelain", "-uall", "--", path, env=env))

    def is_ignored(self, path: str) -> bool:
        try:  # With a colon in front, it would be read as a pathspec's options.
            return self.ask("check-ignore", "--quiet", "--", re.sub("^:", "./:", path)) is not None
        except GitError as error:
            if _OUT_OF_REACH.search(error.cause):
                return False
            raise

    def is_private(self, path: Path) -> bool:
        """Whether writing there changes only this work tree, and nothing that is committed."""
        target = path.resolve()
        if not target.is_relative_to(self.root) or common_dir_at(target.parent) != self.common_dir:
            return False
        return not self.is_tracked(target)

    def is_tracked(self, path: Path) -> bool:
        return bool(self.run("ls-files", "--", str(path), env=LITERAL))

    def config_scope(self, name: str) -> str | None:
        """Where a setting comes from: `local`, `global` and so on."""
        found = self.ask("config", "--show-scope", "--get", name)
        return found and found.partition("\t")[0]

    def as_it_was(self, tip: str, moment: datetime) -> str | None:
        """Where a branch stood then, going by its commits' dates."""
        return (
            self.run("rev-list", "-1", "--first-parent", f"--min-age={int(moment.timestamp())}", tip, "--")
            or None
        )

    def renamed(self, path: str, old: str, new: str) -> str | None:
        """The name that a file of one commit has in another."""
        options = ("--name-status", "-z", "--find-renames", "--diff-filter=R")
        fields = self.run("diff", *options, old, new, "--").split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=False)).get(path)

    def files_holding(self, commit: str, text: str, skipped: Collection[str]) -> list[str]:
        """Return the commit's text files that hold this text, and not only inside a longer word."""
        options = (
            "-l",
            "-z",
            "-I",
            "-F",
            "-w",
            "--no-color",
            "--full-name",
            "--no-recurse-submodules",
            "--no-textconv",
        )
        paths = (f":(exclude,literal){path}" for path in skipped)
        found = self.ask("grep", *options, "-e", text, commit, "--", *paths, env=OFFLINE) or ""
        return [path.removeprefix(f"{commit}:") for path in found.split("\0") if path]

    def merges_cleanly(self, ours: bytes, base: bytes, theirs: bytes) -> bool:
        """For three versions of one file. Git merges no binary ones."""
        if any(b"\0" in each[:_SNIFFED_BYTES] for each in (ours, base, theirs)):
            return False
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for path, content in zip(paths, (ours, base, theirs), strict=True):
                path.write_bytes(content)
            # Its exit status counts the conflicts.
            return self.ask("merge-file", *map(str, paths), no=range(1, 128)) is not None

    def _worktree_facts(self, label: str) -> list[str]:
        lines = self.run("worktree", "list", "--porcelain").split("\n")
        return [line.removeprefix(label) for line in lines if line.startswith(label)]

    def worktrees(self) -> list[Path]:
        return sorted({self.root, *(Path(path).resolve() for path in self._worktree_facts("worktree "))})

    def checked_out_branches(self) -> list[str]:
        """With those under a rebase or a bisection, during which HEAD is detached."""
        folders = (self.common_dir, *self.common_dir.glob("worktrees/*"))
        notes = (read_file(folder / name) for folder in folders for name in _BRANCH_NOTES)
        busy = [os.fsdecode(note).strip().removeprefix("refs/heads/") for note in notes if note]
        return [*self._worktree_facts("branch refs/heads/"), *busy]

    def remote_urls(self) -> dict[str, str]:
        listing = self.ask("config", "--get-regexp", r"^remote\..*\.url$") or ""
        pairs = (line.partition(" ") for line in listing.splitlines())
        return {key.removeprefix("remote.").removesuffix(".url"): url for key, _, url in pairs}

    def address(self) -> str:
        """`host/owner/name` of the remote that pull requests go to, or empty."""
        return remote_address(self.remote_urls().get(REMOTE, ""))

    def remote_settings(self, remote: str) -> list[tuple[str, str]]:
        rows = (row.partition("\n") for row in self.run("config", "--list", "-z").split("\0"))
        return [
            (key.rpartition(".")[2], value)
            for key, _, value in rows
            if key.rpartition(".")[0] == f"remote.{remote}"
        ]

    def push_urls(self, remote: str) -> list[str]:
        """As git will use them, after `insteadOf` and its kin."""
        try:
            return self.run("remote", "get-url", "--push", "--all", "--", remote).splitlines()
        except GitError:
            if remote in self.remote_urls():
                raise
            return []

    def message(self, revision: str) -> tuple[str, str] | None:
        """A commit's full id and its message, if this clone has it."""
        options = ("-1", "--no-show-signature", "--ignore-missing", "--format=%H%n%B")
        shown = self.run("log", *options, commit_here(revision), "--")
        if not shown:
            return None
        sha, _, message = shown.partition("\n")
        return sha, message.strip()

    def headlines(self, commits: Collection[str]) -> dict[str, str]:
        """The short id, date and subject of each, by its full id."""
        if not commits:
            return {}
        form = ("--no-walk", "--no-show-signature", "--encoding=UTF-8", "-z", "--format=%H %h (%cs) %s")
        rows = self.run("log", *form, "--stdin", stdin="\n".join(commits).encode()).split("\0")[:-1]
        return {sha: headline for sha, _, headline in (row.partition(" ") for row in rows)}

    def committers(self, base: str, tip: str) -> set[str]:
        """Of the commits in `tip` that `base` lacks. Amending or rebasing makes a person the committer."""
        return set(
            self.run("log", "--no-show-signature", "--format=%ce", f"{base}..{tip}", "--").splitlines()
        )
