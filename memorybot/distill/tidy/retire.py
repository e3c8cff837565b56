"""Removes a rule that people have waved aside, unless someone has stood by it since."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memorybot.assets import render
from memorybot.distill.model.reading import Reading
from memorybot.distill.tidy.dating import Dating
from memorybot.distill.tidy.pairs import Tidying
from memorybot.distill.tidy.reach import Reach
from memorybot.distill.tidy.replies import UpheldChecks
from memorybot.distill.tidy.rules import Rule
from memorybot.distill.tidy.waivers import STEP, Waiver, skimmed
from memorybot.knowledge.index import nearest
from memorybot.llm.client import Client
from memorybot.records import Evidence, Quote, Upkeep
from memorybot.text import fingerprint
from memorybot.wording import same_rule, sentences

_LATER_SHOWN = 8


@dataclass(frozen=True)
class _Removal:
    """`later` is what people have said since the last waiver that is most like the rule's `words`."""

    tidying: Tidying
    words: str
    later: list[Evidence]


def retirements(
    client: Client, waivers: Sequence[Waiver], said: Sequence[Evidence], reach: Reach, dating: Dating
) -> list[Tidying]:
    """Return the removals that nobody has spoken against. `said` is all that could uphold a rule."""
    removals = list(_removals(waivers, said, reach, dating))
    asked = [removal for removal in removals if removal.later]
    reading = Reading(client, STEP, _prompt, UpheldChecks, lambda removal: removal.tidying.rules[0].where)
    answers = reading.answers(asked, lambda reply: reply.answers, required=True)
    # With no answer, the rule stays.
    upheld = [
        removal
        for removal, checks in zip(asked, answers, strict=True)
        if not checks or any(check.upheld for check in checks)
    ]
    return [removal.tidying for removal in removals if removal not in upheld]


def _prompt(removals: Sequence[_Removal]) -> str:
    cases = [(removal.words, list(map(skimmed, removal.later))) for removal in removals]
    return render("prompts/upheld.j2", cases=cases)


def _removals(
    waivers: Sequence[Waiver], said: Sequence[Evidence], reach: Reach, dating: Dating
) -> Iterator[_Removal]:
    by_rule: dict[tuple[Rule, str], list[Quote]] = defaultdict(list)
    for waiver in waivers:
        if rule := _as_it_stands(waiver, reach):
            by_rule[rule, waiver.words].append(waiver.quote)
    for (rule, words), all_quotes in by_rule.items():
        # The whole line, as a model may choose more or fewer of its sentences another time.
        key = fingerprint("retire", rule.file, rule.text)
        if not (edit := rule.without(words)):
            continue
        written = dating.written(rule.file, words)
        quotes = tuple(dict.fromkeys(each for each in all_quotes if written and each.origin.at > written.at))
        if not (written and quotes):
            continue
        last = max(each.origin.at for each in quotes)
        since = [message for message in said if message.origin.at > last]
        (ranked,) = nearest([words], [message.text for message in since])
        if any(same_rule(words, sentence) for index in ranked for sentence in sentences(since[index].text)):
            continue
        upkeep = Upkeep(
            kind="retire",
            summary=f"Remove a rule that no longer holds from {rule.file}",
            reason="An agent was told that this rule no longer holds, and nobody was seen to restate it.",
            edits=(edit,),
            keys=(key,),
            facts=(f"{rule.where}, written on {written.at:%Y-%m-%d}, was waved aside on {last:%Y-%m-%d}",),
            quotes=quotes,
            engine="model",
        )
        yield _Removal(Tidying(upkeep, (rule,)), words, [since[n] for n in sorted(ranked[:_LATER_SHOWN])])


def _as_it_stands(waiver: Waiver, reach: Reach) -> Rule | None:
    """A copy in another file may be meant for another folder or agent, unless the first file is gone."""
    then = waiver.rule
    files = [then.file] if then.file in reach.editable else reach.editable
    found = [rule for file in files for rule in reach.rules(file) if rule.whole_sentences(waiver.words)]
    if len(found) > 1:
        found = [each for each in found if (each.heading, each.text) == (then.heading, then.text)]
    return found[0] if len(found) == 1 else None
