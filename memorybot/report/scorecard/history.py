"""The tokens that agents always load, week by week."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, lru_cache, partial
from typing import NamedTuple, Self

from memorybot.errors import MemorybotError
from memorybot.git import BOT_EMAIL, OFFLINE, UNDATED, GitError, Repository, commit_time, remote
from memorybot.instructions.files import AGENTS_FILES, Files
from memorybot.instructions.loading import Loading
from memorybot.instructions.markdown import Document, texts_in
from memorybot.instructions.paths import file_kind, is_for_agents, is_markdown, is_safe_path
from memorybot.instructions.skills import makes_skill
from memorybot.instructions.tokens import team_weights, tokens
from memorybot.records import Proposal
from memorybot.report.scorecard.card import Standing, WeeklyTokens
from memorybot.store.memory import Offered
from memorybot.wording import (
    added_sentences,
    agree,
    opposite_rules,
    same_rule,
    sentences,
    terms,
    without_reason,
    wording,
)


class BranchCommit(NamedTuple):
    commit: str
    at: datetime
    is_bots: bool


class MissingHistoryError(Exception):
    """A shallow or partial clone lacks what is needed."""


class WholeFiles(Files):
    """A file whose content this clone lacks is not an empty one."""

    def read(self, path: str) -> bytes | None:
        with self.repository.suppress_if_incomplete():
            return super().read(path)
        raise MissingHistoryError


class DefaultBranchHistory:
    def __init__(self, repository: Repository, tip: str) -> None:
        self.repository = repository
        self.tip = tip
        self.files = lru_cache(maxsize=4)(self._files)
        self.as_it_was = cache(partial(repository.as_it_was, tip))

    @classmethod
    def of(cls, repository: Repository, branch: str | None) -> Self | None:
        """The newest of the local branch and the remote's. With no such branch, HEAD."""
        fetched = branch and remote.fetched(repository, f"refs/heads/{branch}")
        tips = [*repository.tips(branch), *filter(None, [fetched])] or [repository.resolve("HEAD") or ""]
        if not tips[0]:
            return None
        heads = repository.run("merge-base", "--independent", *tips).split()
        return cls(repository, repository.run("rev-list", "-1", *heads, "--"))

    @property
    def is_incomplete(self) -> bool:
        return self.repository.is_incomplete

    def _files(self, commit: str) -> Files:
        with self.repository.suppress_if_incomplete():
            return WholeFiles(self.repository, commit)
        raise MissingHistoryError

    def steps(self, *limits: str, path: str | None = None) -> list[BranchCommit]:
        """Its own commits, oldest first. The limits are those of `git log`."""
        form = ("--first-parent", "--reverse", "--no-show-signature", "--format=%H %ct %ce")
        paths = [f":(literal){path}"] if path else []
        rows: list[str] = []
        with self.repository.suppress_if_incomplete():
            listing = self.repository.run("log", *form, *limits, self.tip, "--", *paths, env=OFFLINE)
            rows = listing.splitlines()
        return [
            BranchCommit(commit, commit_time(seconds) or UNDATED, email == BOT_EMAIL)
            for commit, seconds, email in (row.split(" ", 2) for row in rows)
        ]


# Of both rules' terms, the share that a light rewording keeps.
_KEPT = 0.7


@dataclass(frozen=True)
class Merged:
    """One that this clone has not `seen` on the default branch cannot be said to have gone from it."""

    offer: Offered
    at: datetime
    seen: bool


def merged_text(proposal: Proposal) -> str:
    edit = proposal.edit
    written = [each for each in texts_in(edit.new) if each not in texts_in(edit.old)] if edit.verbatim else []
    return proposal.decisions[-1].wording or " ".join(written) or edit.new


class RuleHistory:
    def __init__(self, mainline: DefaultBranchHistory, docs_folder: str, now: datetime) -> None:
        self._mainline = mainline
        self._docs_folder = docs_folder.rstrip("/")
        self._now = now
        self._own_file = lru_cache(maxsize=256)(self._read)

    def merged(self, offer: Offered) -> Merged:
        landing = self._landing(offer)
        seen = landing is not None or self._standing(offer.proposal, self._mainline.tip) == "stands"
        return Merged(offer, _merge_time(offer, landing), seen)

    def standing(self, merged: Merged, days: int | None = None) -> Standing:
        """That many days after its merge, or else now."""
        if days and (self._now - merged.at).days < days:
            return "too_new"
        commit = self._mainline.as_it_was(merged.at + timedelta(days)) if days else self._mainline.tip
        return self._standing(merged.offer.proposal, commit) if commit and merged.seen else "unknown"

    def _landing(self, offer: Offered) -> BranchCommit | None:
        proposal = offer.proposal
        if not is_safe_path(proposal.edit.file):
            return None
        steps = self._mainline.steps(
            "--ignore-missing", f"^{offer.batch.base.commit}", path=proposal.edit.file
        )
        return next((each for each in steps if self._is_in_place(proposal, each.commit)), None)

    def _standing(self, proposal: Proposal, commit: str) -> Standing:
        if self._is_in_place(proposal, commit):
            return "stands"
        try:
            files = self._mainline.files(commit)
            if makes_skill(proposal.edit):
                return "stands" if _has_skill(files, proposal) else "gone"
            texts = (text for path in self._homes(files) for text in _texts(files.content(path)))
            return "stands" if _is_among(proposal, texts) else "gone"
        except MissingHistoryError:
            return "unknown"

    def _read(self, commit: str, path: str) -> bytes | None:
        """None too if this clone lacks it. `_standing` then finds that it cannot tell."""
        with self._mainline.repository.suppress_if_incomplete():
            return self._mainline.repository.read(commit, path)
        return None

    def _is_in_place(self, proposal: Proposal, commit: str) -> bool:
        content = self._own_file(commit, proposal.edit.file)
        return bool(content and (makes_skill(proposal.edit) or _is_among(proposal, _texts(content))))

    def _homes(self, files: Files) -> Iterator[str]:
        """Wherever a rule may have been moved for agents to find."""
        named = (path for path in files.ours if is_for_agents(path) or file_kind(path) == "skill_part")
        real = (files.real(path) for path in (*named, *files.inside(self._docs_folder)))
        yield from files.loaded(
            [each for each in real if each and (is_markdown(each) or is_for_agents(each))]
        )


def chosen_at(proposal: Proposal) -> datetime | None:
    return next((each.at for each in reversed(proposal.decisions) if each.outcome == "chosen"), None)


def _merge_time(offer: Offered, landing: BranchCommit | None) -> datetime:
    """A clone dates a merge by when it noticed, and git does not date a fast-forward at all."""
    if offer.batch.end == "merged" and offer.batch.changed:
        return offer.batch.changed
    if landing and not landing.is_bots:
        return landing.at
    return chosen_at(offer.proposal) or offer.proposal.decisions[-1].at


@lru_cache(maxsize=512)
def _texts(content: bytes) -> tuple[str, ...]:
    return tuple(each.text for each in Document(content).passages(""))


def _has_skill(files: Files, proposal: Proposal) -> bool:
    """Under its name in any folder, or under another name with its description."""
    proposed = Document(proposal.edit.template.encode(errors="replace"))
    return any(
        files.document(path).field(name) == proposed.field(name) != ""
        for path in files.skills
        for name in ("name", "description")
    )


def _is_among(proposal: Proposal, texts: Iterable[str]) -> bool:
    merged, replaced = merged_text(proposal), texts_in(proposal.edit.old)
    # The line that it corrected or sharpened is much like it, and is no rewording of it.
    texts = [text for text in texts if text not in replaced]
    if any(merged in text for text in texts):
        return True
    old = {each for text in replaced for each in sentences(text)}
    rule = added_sentences(" ".join(replaced), merged)
    return any(_is_rewording(rule, each) for text in texts for each in {text, *sentences(text)} - old)


def _is_rewording(rule: str, text: str) -> bool:
    ours, theirs = terms(without_reason(rule)), terms(without_reason(text))
    if not ours & theirs:
        return False
    is_close = 2 * len(ours & theirs) >= _KEPT * (len(ours) + len(theirs))
    return same_rule(rule, text) or (
        is_close and agree(wording(rule), wording(text)) and not opposite_rules(rule, text)
    )


_WEEKS = 26


def weighings(mainline: DefaultBranchHistory, agents: Sequence[str], now: datetime) -> list[WeeklyTokens]:
    """Today and each Sunday before it, oldest first, back to where this clone's history ends."""
    found: list[WeeklyTokens] = []
    scales = _Scales(mainline, agents)
    for day, commit in _samples(mainline, now.astimezone(UTC).date()):
        try:
            found.append(WeeklyTokens(day=day, tokens=scales.weigh(commit)))
        except MissingHistoryError:
            break
    return found[::-1]


def _samples(mainline: DefaultBranchHistory, today: date) -> list[tuple[date, str]]:
    """Newest first, with the commit that each day ended on."""
    sundays = [today - timedelta(days=today.isoweekday() + 7 * weeks) for weeks in range(_WEEKS)]
    samples = [(today, mainline.tip)]
    for day in sundays:
        commit = mainline.repository.as_it_was(samples[-1][1], datetime.combine(day, time.max, UTC))
        if commit is None:
            break
        samples.append((day, commit))
    return samples


class _Scales:
    """Lists a commit's files only if something that agents load differs from the last one's."""

    def __init__(self, mainline: DefaultBranchHistory, agents: Sequence[str]) -> None:
        self._mainline = mainline
        self._agents = agents
        self._commit = ""
        self._watched: set[str] = set()
        self._tokens = 0

    def weigh(self, commit: str) -> int:
        if not self._commit or (commit != self._commit and self._differs(commit)):
            files = self._mainline.files(commit)
            loading = Loading(files, _target(files, self._agents), self._agents)
            self._tokens = tokens(max(team_weights(loading).values()))
            self._watched = _watched(files, set().union(*loading.always.values()))
        self._commit = commit
        return self._tokens

    def _differs(self, commit: str) -> bool:
        repository = self._mainline.repository
        with repository.suppress_if_incomplete():
            return any(
                path in self._watched or is_for_agents(path) or (entry and entry.is_symlink)
                for path, entry in repository.changes(self._commit, commit).items()
            )
        return True


def _watched(files: Files, loaded: set[str]) -> set[str]:
    """With the symlinks that may lead to them, and what they name and this commit lacks."""
    links = {path for path, entry in files.entries.items() if entry.is_symlink}
    imported = {
        posixpath.join(posixpath.dirname(path), each)
        for path in loaded
        for each in files.document(path).imports()
    }
    return loaded | links | set(filter(None, map(files.followed, imported | links)))


def _target(files: Files, agents: Sequence[str]) -> str:
    try:
        return files.target(agents)
    except GitError:
        raise
    except MemorybotError:
        return AGENTS_FILES[-1]
