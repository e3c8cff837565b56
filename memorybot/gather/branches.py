"""The commits on pull requests' own branches, which a squash or a closure keeps off the base."""

from collections.abc import Mapping

from memorybot.gather.bookmark import PullFacts
from memorybot.gather.commits import SHORT_ID
from memorybot.git import OFFLINE, Repository

# A longer branch collects other work, as for a release.
_LONGEST_BRANCH = 100
_MOST_COMMITS = 50_000
_FIRST_CLAIM = {"merged": 0, "open": 1, "closed": 2}


def branch_owners(repository: Repository, base: str, pulls: Mapping[int, PullFacts]) -> dict[str, int]:
    """Each commit's pull request, by short id. Of a branch that this clone lacks, only the head is known."""
    parents = _off_the_base(repository, base, [facts.head for facts in pulls.values()]) if pulls else {}
    owners: dict[str, int] = {}
    for number, facts in sorted(pulls.items(), key=lambda pair: (_FIRST_CLAIM[pair[1].state], pair[1].at)):
        own, waiting = {facts.head}, [facts.head]
        while waiting and len(own) <= _LONGEST_BRANCH:
            earlier = parents.get(waiting.pop(), ())
            new = {sha for sha in earlier if sha in parents and sha not in owners} - own - {facts.base}
            own |= new
            waiting += new
        for sha in own if len(own) <= _LONGEST_BRANCH else (facts.head,):
            owners.setdefault(sha, number)
    return owners


def _off_the_base(repository: Repository, base: str, heads: list[str]) -> dict[str, list[str]]:
    def run(*arguments: str, lines: list[str]) -> list[list[str]]:
        stdin = "".join(f"{line}\n" for line in lines).encode()
        return [row.split() for row in repository.run(*arguments, stdin=stdin, env=OFFLINE).splitlines()]

    present = [row[0] for row in run("cat-file", "--batch-check", lines=heads) if row[1:2] == ["commit"]]
    rows = run(
        "rev-list", "--parents", f"--max-count={_MOST_COMMITS}", "--stdin", lines=[*present, f"^{base}"]
    )
    return {sha[:SHORT_ID]: [parent[:SHORT_ID] for parent in parents] for sha, *parents in rows}
