"""Explains a line or a file from git, the store, the team's refs and GitHub. It writes only fetched refs."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from memorybot.config import load_settings
from memorybot.errors import MemorybotError
from memorybot.gather.prose import without_hidden
from memorybot.gather.sessions import team_for_run
from memorybot.git import BOT_EMAIL, GitError, LogEntry, Repository
from memorybot.github import history
from memorybot.github.connection import GitHub, has_token
from memorybot.instructions.paths import is_editable
from memorybot.records import Batch, Digest
from memorybot.report.runs import KnownRuns, fetch_job_runs
from memorybot.report.why.answer import WhyAnswer, WhyChange, WhyPull, WhyRule
from memorybot.report.why.blame import Blamed, Target, blame_target, find_target, merge_of
from memorybot.report.why.rules import describe_rule, offers_behind, proposal_ids
from memorybot.report.why.sessions import LinkedSessions
from memorybot.review.context import connect_if_possible
from memorybot.review.decisions import fetch_ledger, known_batches
from memorybot.store import Store, read_store
from memorybot.store.inbox import TeamDigests, is_forgotten
from memorybot.store.memory import Offered

_BLANK_LINES = re.compile(r"\n{3,}")


def explain(repository: Repository, folder: Path, given: str) -> WhyAnswer:
    """Explain `given`, which is PATH or PATH:LINE from `folder`."""
    target = find_target(repository, folder, given)
    try:
        commits = blame_target(repository, target)
    except GitError as error:
        if not repository.partial_clone_filters():
            raise
        remedy = "This clone is partial, and needs its remote to read old files."
        raise GitError(error.cause, remedy) from error
    with read_store(repository.common_dir) as store:
        explainer = _Explainer(repository, store, target)
        changes = tuple(map(explainer.change, commits))
    return WhyAnswer(
        file=target.file,
        line=target.line,
        text=commits[0].text if target.line else None,
        commits=changes,
        notes=tuple(dict.fromkeys(explainer.notes)),
    )


class _Explainer:
    """Describes the target's commits. It reads each source only once that is needed."""

    def __init__(self, repository: Repository, store: Store, target: Target) -> None:
        self.notes = [] if target.exists else [f"{target.file} has been deleted or renamed."]
        self._repository = repository
        self._store = store
        self._target = target
        self._settings = load_settings(repository.root)

    def change(self, blamed: Blamed) -> WhyChange:
        repository, commit = self._repository, blamed.commit
        is_cut_off = not commit.parents and repository.is_shallow()
        if is_cut_off:
            self.notes.append(
                f"This clone is shallow, and its history ends at {commit.sha[:10]}, so the real commit may be"
                " older. `git fetch --unshallow` brings the rest."
            )
        batches = self._batches if is_editable(self._target.file) or proposal_ids(commit) else []
        offers = offers_behind(repository, batches, self._target, blamed)
        rules = tuple(self._rule(offer, blamed) for offer in offers)
        pull = self._pull(commit)
        if pull and not (rules or has_token()):
            self.notes.append("Set GITHUB_TOKEN or GH_TOKEN to see the text of pull requests.")
        # A squash may hold a memory branch's commits beside other work.
        is_memory = commit.committer_email == BOT_EMAIL or bool(rules and proposal_ids(commit))
        number = pull.number if pull else None
        exchanges = [] if is_cut_off or is_memory else self._sessions.behind(blamed, number)
        if not (exchanges or rules or is_cut_off):
            self.notes.append(self._no_session(commit))
        return WhyChange(
            sha=commit.sha,
            author=commit.author,
            at=commit.authored,
            message=commit.message,
            file=blamed.file,
            pull=pull,
            exchanges=tuple(exchanges),
            proposals=rules,
        )

    def _no_session(self, commit: LogEntry) -> str:
        if proposal_ids(commit) and is_editable(self._target.file):
            return f"{commit.sha[:10]} came from a memory branch, but no proposal on record here matches."
        if not (self._store.archive.last_collected() or self._shared):
            return "No session is stored. `memorybot collect` reads this machine's."
        if self._target.line is None:
            return "Where no session is shown, no stored one is linked. `memorybot collect` reads new ones."
        return "No stored session is linked to this commit. `memorybot collect` reads new ones."

    @cached_property
    def _team(self) -> TeamDigests:
        return team_for_run(self._repository, self._settings)

    @cached_property
    def _shared(self) -> list[Digest]:
        self.notes += self._team.warnings
        forgotten = self._store.erasure.forgotten()
        return [digest for digest in self._team.digests if not is_forgotten(digest, forgotten)]

    @cached_property
    def _sessions(self) -> LinkedSessions:
        return LinkedSessions(self._repository, self._store.archive, self._shared)

    @cached_property
    def _batches(self) -> list[Batch]:
        fetch_ledger(self._repository, self.notes, always=True)
        return known_batches(self._repository, self._store, datetime.now(UTC))

    @cached_property
    def _runs(self) -> KnownRuns:
        self.notes += fetch_job_runs(self._repository)
        self.notes += self._team.warnings  # Its tombstones hold for the job's quotes too.
        runs = KnownRuns(self._repository, self._store, self._settings)
        self.notes += runs.warnings
        return runs

    def _rule(self, offer: Offered, blamed: Blamed) -> WhyRule:
        number = offer.batch.pull_number
        pull = self._ask(lambda github: history.pull_numbered(github, number)) if number else None
        proposal = offer.proposal
        lessons = (proposal.lesson, *self._store.memory.lessons())  # The ledger holds no quotes.
        quotes = self._runs.quotes_among(lessons, proposal.id) or self._runs.quotes(proposal.id)
        rule = describe_rule(self._repository, offer, blamed, pull, quotes)
        if number and rule.accepted_at and not rule.accepted_by and not has_token():
            self.notes.append(
                f"Only GitHub knows who merged #{number}. Set GITHUB_TOKEN or GH_TOKEN to ask it."
            )
        if not (rule.evidence or rule.facts):
            where = " Those that may be shown are in the pull request." if rule.url else ""
            self.notes.append(f"Where no quote is shown, this clone has none.{where}")
        return rule

    def _pull(self, commit: LogEntry) -> WhyPull | None:
        if pull := self._ask(lambda github: history.pull_with_commit(github, commit.sha)):
            return pull
        merge = None if commit.named_pull else merge_of(self._repository, commit.sha, "HEAD")
        number = (merge or commit).named_pull
        if number is None:
            return None
        # GitHub's merge commit has the title as its body.
        return WhyPull(number=number, title=(merge and merge.message.partition("\n\n")[2]) or None)

    @cached_property
    def _github(self) -> GitHub | None:
        return connect_if_possible(self._repository, self.notes)

    def _ask(self, request: Callable[[GitHub], history.PastPull | None]) -> WhyPull | None:
        try:
            pull = request(self._github) if self._github else None
        except MemorybotError as error:
            self.notes.append(f"Pull requests were not read. {error.cause}")
            self._github = pull = None
        if pull is None:
            return None
        body = _BLANK_LINES.sub("\n\n", without_hidden(pull.body.replace("\r\n", "\n"))).strip()
        return WhyPull(
            number=pull.number,
            url=pull.html_url,
            title=pull.title,
            body=body,
            merged_by=pull.merged_by,
            merged_at=pull.merged_at,
        )
