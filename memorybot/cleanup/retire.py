"""Removes a rule that people have waved aside, unless someone has stood by it since."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from memorybot.assets import render
from memorybot.cleanup.pairs import RuleRemoval
from memorybot.cleanup.replies import DismissedRules, Retirements, UpheldChecks
from memorybot.cleanup.rules import FileReaders, Rule, RuleDates
from memorybot.engine.index import nearest
from memorybot.engine.replies import numbered
from memorybot.engine.requests import BatchedRequests
from memorybot.engine.verify import is_own_quote
from memorybot.llm.client import Client, ModelStep
from memorybot.records import Cleanup, Evidence, Quote
from memorybot.text import cut_middle, fingerprint, one_line
from memorybot.wording import same_rule, sentences, terms

_FILE = r"(?:claude|agents?|gemini)[. ]?md|cursorrules|copilot-instructions"
_WRITING = (
    rf"(?:{_FILE}|rules?|instructions?|guidelines?|guidance|conventions?|polic(?:y|ies)|requirements?"
    r"|skill|memory|(?:that|the|this) (?:line|note|bit|part|section) (?:about|on|in|saying))"
)
_DISMISSAL = (
    r"(?:ignor\w+|disregard\w*|forget|never ?mind|out.?dated|out.of.date|obsolete|stale|wrong|incorrect|old"
    r"|dead|gone|drop\w*|scrap\w*|ditch\w*|retired?|abolished|left.?over|predates|got rid|lifted"
    r"|(?:n['\u2019]?t|not|stop) (?:follow\w*|appl\w+|true|valid|hold|matter|listen\w*|care))"
)
_NEAR = r"\b.{0,120}?\b"
_PLAIN_CUE = re.compile(
    rf"\b{_WRITING}{_NEAR}(?:{_DISMISSAL}|any ?more|no longer)\b|\b{_DISMISSAL}{_NEAR}{_WRITING}\b",
    re.IGNORECASE,
)
_FAINT_CUE = re.compile(
    rf"{_FILE}|\b(?:any ?more|(?:no|any) longer|out.?dated|out.of.date|obsolete|disregard|ever again|for good"
    r"|these days|nowadays|(?:we|i)(?:['\u2019]ve| have)? (?:stopped|quit|dropped|abandoned|gave up|moved (?:away|off))"
    r"|(?:we|that|it) used to|you can stop|(?:don['\u2019]?t|stop) bother\w*)\b",
    re.IGNORECASE,
)


def seems_to_dismiss(text: str) -> bool:
    return bool(_PLAIN_CUE.search(one_line(text)))


def is_worth_reading(text: str) -> bool:
    """The cues are English, so a message in another language passes only by naming an instruction file."""
    return seems_to_dismiss(text) or bool(_FAINT_CUE.search(one_line(text)))


STEP = ModelStep("retire")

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
    reading = BatchedRequests(
        client, STEP, _retire_prompt, Retirements, lambda claim: claim.turn.origin.source
    )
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
    step = ModelStep(STEP.name, small=True)
    reading = BatchedRequests(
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


_LATER_SHOWN = 8


@dataclass(frozen=True)
class _Removal:
    """`later` is what people have said since the last waiver that is most like the rule's `words`."""

    tidying: RuleRemoval
    words: str
    later: list[Evidence]


def retirements(
    client: Client, waivers: Sequence[Waiver], said: Sequence[Evidence], reach: FileReaders, dating: RuleDates
) -> list[RuleRemoval]:
    """Return the removals that nobody has spoken against. `said` is all that could uphold a rule."""
    removals = list(_removals(waivers, said, reach, dating))
    asked = [removal for removal in removals if removal.later]
    reading = BatchedRequests(
        client, STEP, _prompt, UpheldChecks, lambda removal: removal.tidying.rules[0].where
    )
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
    waivers: Sequence[Waiver], said: Sequence[Evidence], reach: FileReaders, dating: RuleDates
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
        cleanup = Cleanup(
            kind="retire",
            summary=f"Remove a rule that no longer holds from {rule.file}",
            reason="An agent was told that this rule no longer holds, and nobody was seen to restate it.",
            edits=(edit,),
            keys=(key,),
            facts=(f"{rule.where}, written on {written.at:%Y-%m-%d}, was waved aside on {last:%Y-%m-%d}",),
            quotes=quotes,
            engine="model",
        )
        yield _Removal(
            RuleRemoval(cleanup, (rule,)), words, [since[n] for n in sorted(ranked[:_LATER_SHOWN])]
        )


def _as_it_stands(waiver: Waiver, reach: FileReaders) -> Rule | None:
    """A copy in another file may be meant for another folder or agent, unless the first file is gone."""
    then = waiver.rule
    files = [then.file] if then.file in reach.editable else reach.editable
    found = [rule for file in files for rule in reach.rules(file) if rule.whole_sentences(waiver.words)]
    if len(found) > 1:
        found = [each for each in found if (each.heading, each.text) == (then.heading, then.text)]
    return found[0] if len(found) == 1 else None
