"""Removes one of two lines that state one rule, and settles two that clash in favour of the later."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, permutations

from memorybot.assets import render
from memorybot.distill.model.reading import Reading
from memorybot.distill.model.replies import numbered
from memorybot.distill.tidy.dating import Dating
from memorybot.distill.tidy.faithful import says_it_all
from memorybot.distill.tidy.reach import Reach
from memorybot.distill.tidy.replies import PairVerdict, PairVerdicts
from memorybot.distill.tidy.rules import Rule
from memorybot.distill.tidy.survey import STEP, suspect_pairs
from memorybot.llm.client import Client
from memorybot.records import Upkeep
from memorybot.redact import needs_redaction
from memorybot.text import fingerprint

_MOST_PAIRS = 12


@dataclass(frozen=True)
class Tidying:
    """It rests on its `rules`, so no other change may touch them, not even the one that stays."""

    upkeep: Upkeep
    rules: tuple[Rule, ...]


@dataclass(frozen=True)
class _Pair:
    """`keepable` are the lines that could stand for both."""

    rules: tuple[Rule, Rule]
    keepable: tuple[Rule, ...]
    can_clash: bool


def tidy_pairs(
    client: Client, reach: Reach, dating: Dating, is_settled: Callable[[str], bool]
) -> Iterator[Tidying]:
    unsettled = (
        _pair(rules, reach) for rules in suspect_pairs(client, reach) if not is_settled(_key(*rules))
    )
    pairs = list(islice(filter(_is_worth_asking, unsettled), _MOST_PAIRS))
    reading = Reading(client, STEP, _prompt, PairVerdicts, lambda pair: pair.rules[0].where)
    for pair, answers in zip(pairs, reading.answers(pairs, lambda reply: reply.answers), strict=True):
        reply = answers[0] if answers else None
        upkeep = None
        if reply and reply.relation == "same":
            upkeep = _merge(pair, reply)
        elif reply and reply.relation == "conflict" and pair.can_clash:
            upkeep = _resolve(pair, reply, reach, dating)
        if upkeep:
            yield Tidying(upkeep, pair.rules)


def _prompt(pairs: Sequence[_Pair]) -> str:
    return render("prompts/pair.j2", pairs=pairs)


def _key(*rules: Rule) -> str:
    """The same for either kind, so that a rejected merge cannot return as a clash."""
    return fingerprint("pair", *sorted(f"{each.file}\0{each.text}" for each in rules))


def _pair(rules: tuple[Rule, Rule], reach: Reach) -> _Pair:
    keepable = tuple(
        kept
        for kept, removed in permutations(rules)
        # A numbered procedure needs each of its steps, whatever is said elsewhere.
        if reach.covers(kept.file, removed.file) and not removed.is_step and removed.removal()
    )
    return _Pair(rules, keepable, reach.are_level(rules[0].file, rules[1].file))


def _is_worth_asking(pair: _Pair) -> bool:
    return bool(pair.keepable or pair.can_clash) and not any(needs_redaction(r.text) for r in pair.rules)


def _merge(pair: _Pair, reply: PairVerdict) -> Upkeep | None:
    kept = numbered(pair.rules, reply.keep)
    if kept is None or kept not in pair.keepable:
        return None
    (removed,) = (each for each in pair.rules if each != kept)
    if not (says_it_all(kept.text, removed.text) and (edit := removed.removal())):
        return None
    return Upkeep(
        kind="merge",
        summary=f"Merge a repeated rule in {removed.file}",
        reason="Two lines that agents load together state one rule, so one is enough.",
        edits=(edit,),
        keys=(_key(*pair.rules),),
        facts=(f"{kept.where} stays: {kept.text}", f"{removed.where} goes: {removed.text}"),
        engine="model",
    )


def _resolve(pair: _Pair, reply: PairVerdict, reach: Reach, dating: Dating) -> Upkeep | None:
    sides = []
    for rule, words in zip(pair.rules, (reply.first_clash, reply.second_clash), strict=True):
        run = rule.whole_sentences(words)
        if not (run and (written := dating.written(rule.file, run))):
            return None
        sides.append((rule, run, written))
    for (winner, said, later), (loser, run, earlier) in permutations(sides):
        wins = said != run and dating.is_later(later, earlier) and reach.covers(winner.file, loser.file)
        if wins and (edit := loser.without(run)):
            return Upkeep(
                kind="resolve",
                summary=f"Remove the older of two rules that clash, in {loser.file}",
                reason="Agents cannot follow both of these rules. The one that stays is only the later word,"
                " so check that it is the one you mean.",
                edits=(edit,),
                keys=(_key(*pair.rules),),
                facts=(
                    f"{winner.where}, written on {later.at:%Y-%m-%d}, stays: {said}",
                    f"{loser.where}, written on {earlier.at:%Y-%m-%d}, goes: {run}",
                ),
                engine="model",
            )
    return None
