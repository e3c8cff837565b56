"""Finds where people told an agent that a written rule no longer holds, and which rule that was."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from memorybot.assets import render
from memorybot.distill.model.items import for_extract
from memorybot.distill.model.reading import evidence_reading
from memorybot.distill.model.replies import Dismissals, Retirement, numbered
from memorybot.distill.tidy.cues import is_for_one_task, is_worth_reading
from memorybot.distill.tidy.rules import Rule
from memorybot.distill.verify import is_own_quote
from memorybot.knowledge.index import nearest
from memorybot.llm.client import Client, Step
from memorybot.records import Evidence, Quote
from memorybot.text import one_line
from memorybot.wording import terms

STEP = Step("retire")

_MOST_REQUESTS = 40
_MOST_WAIVERS = 10
_RULES_SHOWN = 15


@dataclass(frozen=True)
class Waiver:
    """`rule` is as it stood when the person spoke, and `words` are the sentences of it that they meant."""

    quote: Quote
    rule: Rule
    words: str


def find_waivers(
    client: Client, turns: Sequence[Evidence], rules_at: Callable[[datetime], Sequence[Rule]]
) -> list[Waiver]:
    """Each is judged against the files of its day, so its reply stays cached however they change."""
    asked = []
    for turn, quote, subject in list(_dismissals(client, turns))[-_MOST_WAIVERS:]:
        rules = rules_at(turn.origin.at)
        (ranked,) = nearest([f"{subject} {quote.text}"], [f"{each.lead} {each.text}" for each in rules])
        if shown := [rules[index] for index in sorted(ranked[:_RULES_SHOWN])]:
            asked.append((turn, quote, shown))
    prompts = [
        render("prompts/retire.j2", items=[for_extract(turn)], rules=shown) for turn, _, shown in asked
    ]
    found = []
    for (turn, quote, shown), reply in zip(asked, client.ask(STEP, prompts, Retirement), strict=True):
        # What replaces a rule is a lesson, and rewrites its line.
        if reply and reply.lasting and not reply.replaced and (rule := numbered(shown, reply.line)):
            words = rule.whole_sentences(reply.sentences)
            if words and terms(words) & terms(f"{turn.text} {turn.context}"):
                found.append(Waiver(quote, rule, words))
    return found


def _dismissals(client: Client, turns: Sequence[Evidence]) -> Iterator[tuple[Evidence, Quote, str]]:
    # A request holds one session, so it stays the same while others arrive late or expire.
    sessions: dict[str, list[Evidence]] = defaultdict(list)
    for item in sorted(turns, key=lambda each: (each.origin.at, each.origin.id)):
        if (item.origin.kind, item.origin.speaker) == ("turn", "human") and is_worth_reading(item.text):
            sessions[item.origin.sighting].append(item)
    asked = sorted(sessions.values(), key=lambda batch: batch[-1].origin.at)[-_MOST_REQUESTS:]
    reading = evidence_reading(client, Step(STEP.name, small=True), _prompt, Dismissals, most=200)
    for batch, reply in (each for session in asked for each in reading.replies(session)):
        for found in reply.dismissals:
            turn, text = numbered(batch, found.item), one_line(found.quote)
            if turn and is_own_quote(text, turn) and not is_for_one_task(text, turn):
                yield turn, Quote(text=text, origin=turn.origin, explicit=True), found.rule


def _prompt(turns: Sequence[Evidence]) -> str:
    return render("prompts/dismissals.j2", items=[*map(for_extract, turns)])
