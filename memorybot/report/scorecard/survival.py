"""When each accepted rule reached the default branch, and whether it stayed there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from memorybot.knowledge.files import Files
from memorybot.knowledge.markdown import Document, texts_in
from memorybot.knowledge.paths import file_kind, is_for_agents, is_markdown, is_safe_path
from memorybot.knowledge.skills import makes_skill
from memorybot.records import Proposal
from memorybot.report.scorecard.card import Standing
from memorybot.report.scorecard.mainline import Mainline, MissingHistoryError, Step
from memorybot.store.standing import Offered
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


class Survey:
    def __init__(self, mainline: Mainline, docs_folder: str, now: datetime) -> None:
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

    def _landing(self, offer: Offered) -> Step | None:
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


def _merge_time(offer: Offered, landing: Step | None) -> datetime:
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
