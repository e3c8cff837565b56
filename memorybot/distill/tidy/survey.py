"""A model reads what an agent loads together, and points at pairs of lines that deserve a closer look."""

from collections import Counter
from collections.abc import Iterator, Sequence

from memorybot.assets import render
from memorybot.distill.model.reading import Reading
from memorybot.distill.model.replies import numbered
from memorybot.distill.tidy.reach import Reach
from memorybot.distill.tidy.replies import SuspectPair, SuspectPairs
from memorybot.distill.tidy.rules import Rule
from memorybot.knowledge.index import nearest
from memorybot.llm.client import Client, Step
from memorybot.wording import terms

STEP = Step("tidy")

# In characters. Most root files fit whole, and lines that clash need not look alike.
_OWN_SIZE = 36_000
_OTHERS_SIZE = 6_000
_TOTAL_SIZE = 56_000
_MOST_PAIRS = 3

# Lines that an agent loads together.
_Sheet = list[Rule]


def suspect_pairs(client: Client, reach: Reach) -> list[tuple[Rule, Rule]]:
    sheets: list[_Sheet] = []
    size = 0
    for sheet in _sheets(client, reach):
        size += len(render("prompts/_rules.j2", rules=sheet))
        if sheets and size > _TOTAL_SIZE:
            break
        sheets.append(sheet)
    found: dict[frozenset[Rule], tuple[Rule, Rule]] = {}
    for lines, pairs in _answers(client, sheets):
        for pair in pairs[:_MOST_PAIRS]:
            first, second = (numbered(lines, number) for number in sorted((pair.first, pair.second)))
            if first and second and first != second:
                found.setdefault(frozenset((first, second)), (first, second))
    return list(found.values())


def _answers(client: Client, sheets: Sequence[_Sheet]) -> Iterator[tuple[Sequence[Rule], list[SuspectPair]]]:
    """Yield the model's pairs, with the lines that they number. A sheet that it will not answer is halved."""
    whole = Reading(client, STEP, _prompt, SuspectPairs, lambda sheet: sheet[-1].file)
    for sheet, pairs in zip(sheets, whole.answers(sheets, lambda reply: reply.answers), strict=True):
        if pairs is not None:
            yield sheet, pairs
        elif len(sheet) > 2 and sheet not in whole.capped:
            parts = Reading(
                client, STEP, _part_prompt, SuspectPairs, lambda rule: rule.where, most=len(sheet)
            )
            yield from ((lines, reply.answers) for lines, reply in parts.replies(sheet))


def _part_prompt(lines: Sequence[Rule]) -> str:
    return _prompt([list(lines)])


def _prompt(sheets: Sequence[_Sheet]) -> str:
    return render("prompts/survey.j2", sheets=sheets, most=_MOST_PAIRS)


def _sheets(client: Client, reach: Reach) -> Iterator[_Sheet]:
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
