"""Removes one of two lines that state one rule, and settles two that clash in favour of the later."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, permutations

from memorybot.assets import render
from memorybot.cleanup.replies import PairVerdict, PairVerdicts, SuspectPair, SuspectPairs
from memorybot.cleanup.rules import FileReaders, Rule, RuleDates, says_it_all
from memorybot.engine.index import nearest
from memorybot.engine.replies import numbered
from memorybot.engine.requests import BatchedRequests
from memorybot.llm.client import Client, ModelStep
from memorybot.records import Cleanup
from memorybot.redact import needs_redaction
from memorybot.text import fingerprint
from memorybot.wording import terms

STEP = ModelStep("tidy")

# In characters. Most root files fit whole, and lines that clash need not look alike.
_OWN_SIZE = 36_000
_OTHERS_SIZE = 6_000
_TOTAL_SIZE = 56_000
_SURVEY_MOST_PAIRS = 3

# Lines that an agent loads together.
_Sheet = list[Rule]


def suspect_pairs(client: Client, reach: FileReaders) -> list[tuple[Rule, Rule]]:
    sheets: list[_Sheet] = []
    size = 0
    for sheet in _sheets(client, reach):
        size += len(render("prompts/_rules.j2", rules=sheet))
        if sheets and size > _TOTAL_SIZE:
            break
        sheets.append(sheet)
    found: dict[frozenset[Rule], tuple[Rule, Rule]] = {}
    for lines, pairs in _answers(client, sheets):
        for pair in pairs[:_SURVEY_MOST_PAIRS]:
            first, second = (numbered(lines, number) for number in sorted((pair.first, pair.second)))
            if first and second and first != second:
                found.setdefault(frozenset((first, second)), (first, second))
    return list(found.values())


def _answers(client: Client, sheets: Sequence[_Sheet]) -> Iterator[tuple[Sequence[Rule], list[SuspectPair]]]:
    """Yield the model's pairs, with the lines that they number. A sheet that it will not answer is halved."""
    whole = BatchedRequests(client, STEP, _survey_prompt, SuspectPairs, lambda sheet: sheet[-1].file)
    for sheet, pairs in zip(sheets, whole.answers(sheets, lambda reply: reply.answers), strict=True):
        if pairs is not None:
            yield sheet, pairs
        elif len(sheet) > 2 and sheet not in whole.capped:
            parts = BatchedRequests(
                client, STEP, _part_prompt, SuspectPairs, lambda rule: rule.where, most=len(sheet)
            )
            yield from ((lines, reply.answers) for lines, reply in parts.replies(sheet))


def _part_prompt(lines: Sequence[Rule]) -> str:
    return _survey_prompt([list(lines)])


def _survey_prompt(sheets: Sequence[_Sheet]) -> str:
    return render("prompts/survey.j2", sheets=sheets, most=_SURVEY_MOST_PAIRS)


def _sheets(client: Client, reach: FileReaders) -> Iterator[_Sheet]:
    """Yield a scope's own lines, after those of the other lines loaded with them that are most like them."""
    for own, above in reach.groups():
        earlier = [rule for file in above for rule in reach.rules(file)]
        rules = [rule for file in own for rule in reach.rules(file)]
        if not _share_a_word([*earlier, *rules]):  # Asking for the size loads litellm.
            continue
        size = client.request_size(STEP)
        for part in _parts(rules, min(_OWN_SIZE, size // 2)):
            sheet = [*_most_alike(part, earlier, min(_OTHERS_SIZE, size // 8)), *part]
            if _share_a_word(sheet):
                yield sheet
            earlier += part


def _share_a_word(rules: Sequence[Rule]) -> bool:
    return any(n > 1 for n in Counter(term for rule in rules for term in terms(rule.text)).values())


def _parts(rules: Sequence[Rule], limit: int) -> Iterator[list[Rule]]:
    part: list[Rule] = []
    size = 0
    for rule in rules:
        is_listed_on = part and (part[-1].heading, part[-1].lead) == (rule.heading, rule.lead)
        weight = len(rule.text) + 8 + (0 if is_listed_on else len(rule.file + rule.heading + rule.lead))
        if part and size + weight > limit:
            yield part
            part, size = [], 0
        part.append(rule)
        size += weight
    if part:
        yield part


def _most_alike(rules: Sequence[Rule], others: Sequence[Rule], size: int) -> list[Rule]:
    shares: dict[Rule, float] = {}
    ranked = nearest([each.text for each in rules], [each.text for each in others]) if others else []
    for rule, indexes in zip(rules, ranked, strict=False):
        for other in (others[index] for index in indexes[:2]):
            ours, theirs = terms(rule.text), terms(other.text)
            if len(ours & theirs) > 1:
                shares[other] = max(shares.get(other, 0), len(ours & theirs) / len(ours | theirs))
    chosen = set(next(_parts(sorted(shares, key=lambda each: -shares[each]), size), []))
    return [each for each in others if each in chosen]


_MOST_PAIRS = 12


@dataclass(frozen=True)
class RuleRemoval:
    """It rests on its `rules`, so no other change may touch them, not even the one that stays."""

    cleanup: Cleanup
    rules: tuple[Rule, ...]


@dataclass(frozen=True)
class _Pair:
    """`keepable` are the lines that could stand for both."""

    rules: tuple[Rule, Rule]
    keepable: tuple[Rule, ...]
    can_clash: bool


def tidy_pairs(
    client: Client, reach: FileReaders, dating: RuleDates, is_settled: Callable[[str], bool]
) -> Iterator[RuleRemoval]:
    unsettled = (
        _pair(rules, reach) for rules in suspect_pairs(client, reach) if not is_settled(_key(*rules))
    )
    pairs = list(islice(filter(_is_worth_asking, unsettled), _MOST_PAIRS))
    reading = BatchedRequests(client, STEP, _prompt, PairVerdicts, lambda pair: pair.rules[0].where)
    for pair, answers in zip(pairs, reading.answers(pairs, lambda reply: reply.answers), strict=True):
        reply = answers[0] if answers else None
        cleanup = None
        if reply and reply.relation == "same":
            cleanup = _merge(pair, reply)
        elif reply and reply.relation == "conflict" and pair.can_clash:
            cleanup = _resolve(pair, reply, reach, dating)
        if cleanup:
            yield RuleRemoval(cleanup, pair.rules)


def _prompt(pairs: Sequence[_Pair]) -> str:
    return render("prompts/pair.j2", pairs=pairs)


def _key(*rules: Rule) -> str:
    """The same for either kind, so that a rejected merge cannot return as a clash."""
    return fingerprint("pair", *sorted(f"{each.file}\0{each.text}" for each in rules))


def _pair(rules: tuple[Rule, Rule], reach: FileReaders) -> _Pair:
    keepable = tuple(
        kept
        for kept, removed in permutations(rules)
        # A numbered procedure needs each of its steps, whatever is said elsewhere.
        if reach.covers(kept.file, removed.file) and not removed.is_step and removed.removal()
    )
    return _Pair(rules, keepable, reach.are_level(rules[0].file, rules[1].file))


def _is_worth_asking(pair: _Pair) -> bool:
    return bool(pair.keepable or pair.can_clash) and not any(needs_redaction(r.text) for r in pair.rules)


def _merge(pair: _Pair, reply: PairVerdict) -> Cleanup | None:
    kept = numbered(pair.rules, reply.keep)
    if kept is None or kept not in pair.keepable:
        return None
    (removed,) = (each for each in pair.rules if each != kept)
    if not (says_it_all(kept.text, removed.text) and (edit := removed.removal())):
        return None
    return Cleanup(
        kind="merge",
        summary=f"Merge a repeated rule in {removed.file}",
        reason="Two lines that agents load together state one rule, so one is enough.",
        edits=(edit,),
        keys=(_key(*pair.rules),),
        facts=(f"{kept.where} stays: {kept.text}", f"{removed.where} goes: {removed.text}"),
        engine="model",
    )


def _resolve(pair: _Pair, reply: PairVerdict, reach: FileReaders, dating: RuleDates) -> Cleanup | None:
    sides = []
    for rule, words in zip(pair.rules, (reply.first_clash, reply.second_clash), strict=True):
        run = rule.whole_sentences(words)
        if not (run and (written := dating.written(rule.file, run))):
            return None
        sides.append((rule, run, written))
    for (winner, said, later), (loser, run, earlier) in permutations(sides):
        wins = said != run and dating.is_later(later, earlier) and reach.covers(winner.file, loser.file)
        if wins and (edit := loser.without(run)):
            return Cleanup(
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
