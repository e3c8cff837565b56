"""Finds where people told an agent that a written rule no longer holds, and which rule that was."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from memorybot.assets import render
from memorybot.distill.model.reading import Reading
from memorybot.distill.model.replies import numbered
from memorybot.distill.tidy.cues import is_worth_reading
from memorybot.distill.tidy.replies import DismissedRules, Retirements
from memorybot.distill.tidy.rules import Rule
from memorybot.distill.verify import is_own_quote
from memorybot.knowledge.index import nearest
from memorybot.llm.client import Client, Step
from memorybot.records import Evidence, Quote
from memorybot.text import cut_middle, one_line
from memorybot.wording import terms

STEP = Step("retire")

_MOST_TURNS = 60
_MOST_WAIVERS = 8
_RULES_SHOWN = 10
# In characters.
_SKIMMED_TEXT, _SKIMMED_CONTEXT = 700, 160
_JUDGED_TEXT, _JUDGED_CONTEXT = 3_000, 400


@dataclass(frozen=True)
class Waiver:
    """`rule` is as it stood when the person spoke, and `words` are the sentences of it that they meant."""

    quote: Quote
    rule: Rule
    words: str


@dataclass(frozen=True)
class _Claim:
    """A message that seems to wave a rule aside, and the `rules` of its day that it may mean."""

    turn: Evidence
    quote: Quote
    rules: list[Rule]


def find_waivers(
    client: Client, turns: Sequence[Evidence], rules_at: Callable[[datetime], Sequence[Rule]]
) -> tuple[list[Waiver], list[Evidence]]:
    """Return the waivers, and the turns that the model gave no answer about.

    Each is judged against the files of its day, so its answer stays cached however they change.
    """
    dismissals, unanswered = _dismissals(client, turns)
    claims = []
    for turn, quote, subject in dismissals[-_MOST_WAIVERS:]:
        rules = rules_at(turn.origin.at)
        (ranked,) = nearest([f"{subject} {quote.text}"], [f"{rule.lead} {rule.text}" for rule in rules])
        if shown := [rules[index] for index in sorted(ranked[:_RULES_SHOWN])]:
            claims.append(_Claim(turn, quote, shown))
    reading = Reading(client, STEP, _retire_prompt, Retirements, lambda claim: claim.turn.origin.source)
    found = []
    for claim, answers in zip(claims, reading.answers(claims, lambda reply: reply.answers), strict=True):
        if answers is None:
            unanswered.append(claim.turn)
        for answer in (answers or [])[:1]:
            # What replaces a rule is a lesson, and rewrites its line.
            if answer.lasting and not answer.replaced and (rule := numbered(claim.rules, answer.line)):
                words = rule.whole_sentences(answer.sentences)
                if words and terms(words) & terms(f"{claim.turn.text} {claim.turn.context}"):
                    found.append(Waiver(claim.quote, rule, words))
    return found, unanswered


def skimmed(turn: Evidence) -> Evidence:
    """Shorten a message and its context for a first look."""
    return _shortened(turn, _SKIMMED_TEXT, _SKIMMED_CONTEXT)


def _shortened(turn: Evidence, text: int, context: int) -> Evidence:
    """Put each text on one line, so that none can pose as another numbered item."""
    return turn.but(
        text=cut_middle(one_line(turn.text), text),
        context=cut_middle(one_line(turn.context), context),
        later=tuple(cut_middle(one_line(message), context) for message in turn.later),
    )


def _dismissals(
    client: Client, turns: Sequence[Evidence]
) -> tuple[list[tuple[Evidence, Quote, str]], list[Evidence]]:
    """Return each dismissal's turn, quote and rule, oldest first, and the turns that got no answer."""
    typed = (turn for turn in turns if (turn.origin.kind, turn.origin.speaker) == ("turn", "human"))
    cued = (turn for turn in typed if is_worth_reading(cut_middle(one_line(turn.text), _SKIMMED_TEXT)))
    asked = sorted(cued, key=lambda turn: (turn.origin.at, turn.origin.id))[-_MOST_TURNS:]
    step = Step(STEP.name, small=True)
    reading = Reading(
        client, step, _dismissals_prompt, DismissedRules, lambda turn: turn.origin.source, most=_MOST_TURNS
    )
    found, unanswered = [], []
    for turn, answers in zip(asked, reading.answers(asked, lambda reply: reply.answers), strict=True):
        if answers is None:
            unanswered.append(turn)
        for answer in answers or ():
            if is_own_quote(text := one_line(answer.quote), turn):
                found.append((turn, Quote(text=text, origin=turn.origin, explicit=True), answer.rule))
    return found, unanswered


def _dismissals_prompt(turns: Sequence[Evidence]) -> str:
    return render("prompts/dismissals.j2", turns=list(map(skimmed, turns)))


def _retire_prompt(claims: Sequence[_Claim]) -> str:
    cases = [(_shortened(claim.turn, _JUDGED_TEXT, _JUDGED_CONTEXT), claim.rules) for claim in claims]
    return render("prompts/retire.j2", cases=cases)
