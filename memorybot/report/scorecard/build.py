"""Gathers what the scorecard is counted from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from memorybot.config import Settings, load_settings
from memorybot.gather.sessions import pool, team_obstacle
from memorybot.git import REMOTE, GitError, Repository, remote
from memorybot.records import Batch, Digest, Run
from memorybot.report.runs import KnownRuns, fetch_job_runs
from memorybot.report.scorecard import figures
from memorybot.report.scorecard.card import (
    NO_SHARING,
    AcceptedRule,
    Clones,
    Figure,
    Scorecard,
    Standing,
    Survival,
)
from memorybot.report.scorecard.figures import Listener, ListenTo, SessionIndex, cost
from memorybot.report.scorecard.history import (
    DefaultBranchHistory,
    Merged,
    RuleHistory,
    merged_text,
    weighings,
)
from memorybot.review.decisions import known_batches, latest_decisions
from memorybot.review.stats import count_outcomes, counted
from memorybot.store import Store, inbox, open_store, read_store
from memorybot.store.sealing import find_keys
from memorybot.text import count
from memorybot.wording import added_sentences

_LATELY = timedelta(days=14)


@dataclass(frozen=True)
class Known:
    """What a clone has. `pushes` has each sharing clone's last, and `gaps` say what could not be got at."""

    settings: Settings
    batches: Sequence[Batch]
    digests: Sequence[Digest]
    runs: Sequence[Run]
    mainline: DefaultBranchHistory | None
    pushes: Sequence[datetime] | None
    gaps: dict[Figure, str]


def build(known: Known, listen_to: ListenTo, now: datetime) -> Scorecard:
    offers, waits = counted(known.batches), figures.Waits(known.batches)
    accepted = [each for each in offers if each.proposal.was_merged]
    survey = RuleHistory(known.mainline, known.settings.docs_folder, now) if known.mainline else None
    merges = [survey.merged(each) for each in accepted if survey and not each.proposal.is_cleanup]
    sessions = SessionIndex(known.digests, {each.at for each in merges}, listen_to)
    rules = [_rule(each, survey, sessions) for each in merges if survey]
    agents = [each.agent for each in known.digests if each.kind == "interactive"]
    card = Scorecard(
        **dict(count_outcomes(offers)),
        edited=sum(each.proposal.outcome == "edited" for each in offers),
        by_week=tuple(figures.by_week(offers, waits)),
        by_kind=tuple(figures.grouped(offers, lambda each: [each.proposal.kind])),
        by_source=tuple(figures.grouped(offers, figures.sources)),
        by_engine=tuple(figures.grouped(offers, lambda each: [each.proposal.lesson.engine])),
        rejections=tuple(figures.rejections(offers)),
        time_to_decide=figures.time_to_decide(offers, waits, {each.offer.name: each.at for each in merges}),
        cost=cost(known.runs, accepted),
        tokens=tuple(weighings(known.mainline, agents, now) if known.mainline else ()),
        token_budget=known.settings.token_budget,
        clones=None if known.pushes is None else _clones(known.pushes, now),
        survival=(
            _survival(30, [each.after_30_days for each in rules]),
            _survival(90, [each.after_90_days for each in rules]),
        ),
        rules=tuple(sorted(rules, key=lambda each: each.merged, reverse=True)),
        notes={},
    )
    return card.but(notes=_notes(card, known, sessions.stride))


def _rule(merged: Merged, survey: RuleHistory, sessions: SessionIndex) -> AcceptedRule:
    proposal = merged.offer.proposal
    text = merged_text(proposal)
    before, after = sessions.around(merged.at, added_sentences(proposal.edit.old, text))
    return AcceptedRule(
        id=proposal.id,
        kind=proposal.kind,
        file=proposal.edit.file,
        text=text,
        merged=merged.at,
        after_30_days=survey.standing(merged, 30),
        after_90_days=survey.standing(merged, 90),
        today=survey.standing(merged),
        before=before,
        after=after,
    )


def _clones(pushes: Sequence[datetime], now: datetime) -> Clones:
    return Clones(days=_LATELY.days, recent=sum(now - at <= _LATELY for at in pushes), total=len(pushes))


def _survival(days: int, found: Sequence[Standing]) -> Survival:
    standing = found.count("stands")
    return Survival(days=days, standing=standing, judged=standing + found.count("gone"))


def _notes(card: Scorecard, known: Known, stride: int) -> dict[Figure, str]:
    notes: dict[Figure, str] = {}
    if card.cost is None:
        notes["cost"] = "No run is on record in this clone."
    elif left_out := card.accepted - card.cost.accepted:
        notes["cost"] = f"{count(left_out, 'accepted proposal')} came from runs that are not on record here."
    if known.mainline is None:
        notes["tokens"] = "There is no commit yet."
    elif not card.tokens:
        notes["tokens"] = "This clone lacks the default branch's files."
    elif known.mainline.is_incomplete:
        notes["tokens"] = "This clone is shallow or partial, and may lack earlier weeks."
    if unjudged := sum(
        "unknown" in (each.after_30_days, each.after_90_days, each.today) for each in card.rules
    ):
        rules = count(unjudged, "rule")
        notes["survival"] = (
            f"This clone lacks the default branch's history for {rules}."
            if known.mainline and known.mainline.is_incomplete
            else f"The default branch, as this clone has it, shows no merge of {rules}."
        )
    if card.rules and not any(each.before or each.after for each in card.rules):
        notes["corrections"] = "This clone has no session from around those merges."
    elif stride > 1:
        notes["corrections"] = f"One session in every {stride:,} was read."
    return notes | {figure: f"{notes.get(figure, '')} {gap}".strip() for figure, gap in known.gaps.items()}


def scorecard(repository: Repository, store: Store, now: datetime) -> Scorecard:
    """From what this clone has already: it writes nothing, and fetches nothing."""
    repository = Repository(repository.root, offline=True)
    settings, batches = load_settings(repository.root), known_batches(repository, store, now)
    return _build(repository, store, settings, batches, inbox.last_pushes(repository) or None, now)


def latest_scorecard(repository: Repository, now: datetime, rebuild: bool, warnings: list[str]) -> Scorecard:
    """After asking the remote, and with a token GitHub, for what is new."""
    settings = load_settings(repository.root)
    with open_store(repository.common_dir) as store:
        batches = latest_decisions(repository, store, now, rebuild, warnings)
    if any(each.is_published for each in batches) or _is_for_sharing(settings):
        _fetch_history(repository, _branch(repository, settings, batches), warnings)
    pushes = _fetch_pushes(repository, settings, warnings)
    with read_store(repository.common_dir) as store:
        return _build(repository, store, settings, batches, pushes, now)


def _fetch_history(repository: Repository, branch: str | None, warnings: list[str]) -> None:
    try:
        if branch and REMOTE in repository.remote_urls():
            remote.fetch(repository, f"refs/heads/{branch}")
            warnings += fetch_job_runs(repository)
    except GitError as error:
        warnings.append(
            f"The latest of {branch}, and of the weekly job's runs, were not fetched. {error.cause}"
        )


def _fetch_pushes(repository: Repository, settings: Settings, warnings: list[str]) -> list[datetime] | None:
    """Their dates are not sealed. A clone that cannot open the digests does not hold on to them."""
    if not _is_for_sharing(settings) or settings.share_remote not in repository.remote_urls():
        return None
    try:
        inbox.fetch(repository, settings)
    except GitError as error:
        warnings.append(f"The team's digests were not fetched, so new ones are missing. {error.cause}")
        return inbox.last_pushes(repository) or None
    pushes = inbox.last_pushes(repository)
    if team_obstacle(repository, settings):
        inbox.drop_fetched(repository)
    return pushes


def _build(
    repository: Repository,
    store: Store,
    settings: Settings,
    batches: Sequence[Batch],
    pushes: Sequence[datetime] | None,
    now: datetime,
) -> Scorecard:
    gaps: dict[Figure, str] = {}
    team = inbox.TeamDigests()
    if (obstacle := team_obstacle(repository, settings)) is None:
        team = inbox.read_team(repository, settings, find_keys(settings.share_key))
        if team.warnings:
            gaps["corrections"] = "Some of the team's digests could not be opened, and are not counted."
    elif _is_for_sharing(settings):
        gaps["corrections"] = f"Only this clone's sessions are counted. {obstacle.cause}"
    if pushes is None:
        is_set_up = _is_for_sharing(settings)
        gaps["clones"] = "The clones' refs have not been fetched." if is_set_up else NO_SHARING
    runs = KnownRuns(repository, store, settings)
    if runs.warnings:
        gaps["cost"] = " ".join(runs.warnings)
    # A partial clone would fetch old files one by one.
    mainline = DefaultBranchHistory.of(
        Repository(repository.root, offline=True), _branch(repository, settings, batches)
    )
    known = Known(settings, batches, pool(store, team).digests, runs.newest(), mainline, pushes, gaps)
    return build(known, Listener, now)


def _is_for_sharing(settings: Settings) -> bool:
    return bool(settings.share_key or settings.share_plain_text)


def _branch(repository: Repository, settings: Settings, batches: Sequence[Batch]) -> str | None:
    """A runner's clone does not know the remote's default branch, but the ledger does."""
    published = (each.base.branch for each in reversed(batches) if each.in_ledger)
    return settings.base_branch or repository.default_branch() or next(published, None)
