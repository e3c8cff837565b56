"""Where refs point, and how commits descend from one another."""

from functools import cached_property

from memorybot.git.objects import Objects, UnreadableObjectError
from memorybot.git.process import OBJECT_ID, REMOTE, GitError


class Refs(Objects):
    def resolve(self, revision: str) -> str | None:
        """None if this clone has no such commit."""
        if revision in self._commits:
            return revision
        found = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", commit_here(revision))
        if found:
            self._commits.add(found)
        elif revision == "HEAD" and self.ask("rev-parse", "--verify", "--quiet", "HEAD"):
            raise UnreadableObjectError("the commit at HEAD")
        return found

    @cached_property
    def _commits(self) -> set[str]:
        """Those that are known to be here."""
        return set()

    def refs(self, *names: str) -> dict[str, str]:
        """The id at each that exists. Unlike `rev-parse`, this tells a broken ref from one that is not there."""
        listing = self.ask("for-each-ref", "--format=%(refname) %(objectname) %(objecttype)", *names) or ""
        rows = [row.split(" ") for row in listing.split("\n") if row]
        self._commits.update(sha for _, sha, kind in rows if kind == "commit")
        found = {ref: sha for ref, sha, _ in rows}
        return {name: found[name] for name in names if name in found}

    def tip(self, branch: str) -> str | None:
        return next(iter(self.refs(f"refs/heads/{branch}").values()), None)

    def tips(self, branch: str | None) -> tuple[str, ...]:
        """Where a branch is here, and where the remote's was at the last fetch."""
        return (
            tuple(self.refs(f"refs/heads/{branch}", f"refs/remotes/{REMOTE}/{branch}").values())
            if branch
            else ()
        )

    def current_branch(self) -> str | None:
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def is_ancestor(self, older: str, newer: str) -> bool:
        """A commit that this clone does not have is in none of its history."""
        return self._merge_base("--is-ancestor", first=older, second=newer) is not None

    def merge_base(self, first: str, second: str) -> str | None:
        """None if they share no history, or this clone does not have one of them."""
        return self._merge_base(first=first, second=second)

    def _merge_base(self, *options: str, first: str, second: str) -> str | None:
        try:
            return self.ask("merge-base", *options, first, second)
        except GitError:
            if self.resolve(first) and self.resolve(second):
                raise
            return None

    def move_branch(self, branch: str, new: str | None, expected: str | None) -> None:
        """Creates, moves or deletes a branch, provided that it is still where we saw it."""
        ref = f"refs/heads/{branch}"
        self.run("update-ref", *((ref, new) if new else ("-d", ref)), expected or "")


def commit_here(revision: str) -> str:
    """A partial clone tries to fetch an object only when it is named in full."""
    return f"{revision[:-1] if OBJECT_ID.fullmatch(revision) else revision}^{{commit}}"
