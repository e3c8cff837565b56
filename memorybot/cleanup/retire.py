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
from memorybot.engine.requests import BatchedRequests, excerpt
from memorybot.engine.verify import is_own_quote
from memorybot.llm.client import Client, ModelStep
from memorybot.records import Cleanup, Evidence, Quote
from memorybot.text import fingerprint, one_line, sentences
from memorybot.wording import same_rule, terms

_STEP = ModelStep("retire")
_SKIM_STEP = ModelStep("retire", small=True)

_MOST_TURNS = 60
_MOST_WAIVERS = 8
_RULES_SHOWN = 10
_LATER_SHOWN = 8
# In characters.
_SKIMMED_TEXT, _SKIMMED_CONTEXT = 700, 160
_JUDGED_TEXT, _JUDGED_CONTEXT = 3_000, 400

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


@dataclass(frozen=True)
class Waiver:
    """A person's word that a rule no longer holds: the `rule` as it then stood, and the `words` of it meant."""

    quote: Quote
    rule: Rule
    words: str


@dataclass(frozen=True)
class _Claim:
    """A message that seems to wave a rule aside, and the `rules` of its day that it may mean."""

    turn: Evidence
    quote: Quote
    rules: list[Rule]


@dataclass(frozen=True)
class _Candidate:
    """A removal of `words`, and what people have said since the last waiver that is most like them."""

    removal: RuleRemoval
    words: str
    later: list[Evidence]


def seems_to_dismiss(text: str) -> bool:
    return bool(_PLAIN_CUE.search(one_line(text)))


def is_worth_reading(text: str) -> bool:
    """Return whether a message has a cue. One that is not in English passes only by naming an instruction file."""
    return seems_to_dismiss(text) or bool(_FAINT_CUE.search(one_line(text)))


def find_waivers(
    client: Client, turns: Sequence[Evidence], rules_at: Callable[[datetime], Sequence[Rule]]
) -> tuple[list[Waiver], list[Evidence]]:
    """Return the waivers, and the turns that the model gave no answer about.

    Each is judged against the files of its day, so its answer stays cached however they change.
    """
    dismissals, unanswered = _dismissals(client, turns)
    claims = []
    for turn, quote, topic in dismissals[-_MOST_WAIVERS:]:
        rules = rules_at(turn.origin.at)
        (ranking,) = nearest([f"{topic} {quote.text}"], [f"{rule.lead} {rule.text}" for rule in rules])
        if shown := [rules[index] for index in sorted(ranking[:_RULES_SHOWN])]:
            claims.append(_Claim(turn, quote, shown))
    requests = BatchedRequests(
        client, _STEP, _claims_prompt, Retirements, lambda claim: claim.turn.origin.source
    )
    waivers = []
    for claim, answers in zip(claims, requests.answers(claims, lambda reply: reply.answers), strict=True):
        if answers is None:
            unanswered.append(claim.turn)
        for answer in (answers or [])[:1]:
            # What replaces a rule is a lesson, and rewrites its line.
            if answer.lasting and not answer.replaced and (rule := numbered(claim.rules, answer.line)):
                words = rule.whole_sentences(answer.sentences)
                if words and terms(words) & terms(f"{claim.turn.text} {claim.turn.context}"):
                    waivers.append(Waiver(claim.quote, rule, words))
    return waivers, unanswered


def _dismissals(
    client: Client, turns: Sequence[Evidence]
) -> tuple[list[tuple[Evidence, Quote, str]], list[Evidence]]:
    """Return each dismissal's turn, quote and rule, oldest first, and the turns that got no answer."""
    typed = (turn for turn in turns if (turn.origin.kind, turn.origin.speaker) == ("turn", "human"))
    cued = (turn for turn in typed if is_worth_reading(excerpt(turn.text, _SKIMMED_TEXT)))
    asked = sorted(cued, key=lambda turn: (turn.origin.at, turn.origin.id))[-_MOST_TURNS:]
    requests = BatchedRequests(
        client, _SKIM_STEP, _skim_prompt, DismissedRules, lambda turn: turn.origin.source, most=_MOST_TURNS
    )
    dismissals, unanswered = [], []
    for turn, answers in zip(asked, requests.answers(asked, lambda reply: reply.answers), strict=True):
        if answers is None:
            unanswered.append(turn)
        for answer in answers or ():
            if is_own_quote(text := one_line(answer.quote), turn):
                dismissals.append((turn, Quote(text=text, origin=turn.origin, explicit=True), answer.rule))
    return dismissals, unanswered


def retirements(
    client: Client,
    waivers: Sequence[Waiver],
    said: Sequence[Evidence],
    readers: FileReaders,
    dates: RuleDates,
) -> list[RuleRemoval]:
    """Return the removals that nobody has spoken against. `said` is all that could uphold a rule."""
    candidates = list(_candidates(waivers, said, readers, dates))
    asked = [candidate for candidate in candidates if candidate.later]
    requests = BatchedRequests(
        client, _STEP, _upheld_prompt, UpheldChecks, lambda candidate: candidate.removal.rules[0].where
    )
    answers = requests.answers(asked, lambda reply: reply.answers, required=True)
    for candidate, checks in zip(asked, answers, strict=True):
        if not checks or any(check.upheld for check in checks):  # With no answer, the rule stays.
            candidates.remove(candidate)
    return [candidate.removal for candidate in candidates]


def _candidates(
    waivers: Sequence[Waiver], said: Sequence[Evidence], readers: FileReaders, dates: RuleDates
) -> Iterator[_Candidate]:
    """Yield a removal for each rule that was waved aside after it was written, and not plainly restated since."""
    by_rule: dict[tuple[Rule, str], list[Quote]] = defaultdict(list)
    for waiver in waivers:
        if rule := _current_rule(waiver, readers):
            by_rule[rule, waiver.words].append(waiver.quote)
    for (rule, words), all_quotes in by_rule.items():
        if not ((edit := rule.without(words)) and (written := dates.written(rule.file, words))):
            continue
        if not (
            quotes := tuple(dict.fromkeys(quote for quote in all_quotes if quote.origin.at > written.at))
        ):
            continue
        last = max(quote.origin.at for quote in quotes)
        since = [message for message in said if message.origin.at > last]
        (ranking,) = nearest([words], [message.text for message in since])
        if any(same_rule(words, sentence) for index in ranking for sentence in sentences(since[index].text)):
            continue
        cleanup = Cleanup(
            kind="retire",
            summary=f"Remove a rule that no longer holds from {rule.file}",
            reason="An agent was told that this rule no longer holds, and nobody was seen to restate it.",
            edits=(edit,),
            # The whole line, as a model may choose more or fewer of its sentences another time.
            keys=(fingerprint("retire", rule.file, rule.text),),
            facts=(f"{rule.where}, written on {written.at:%Y-%m-%d}, was waved aside on {last:%Y-%m-%d}",),
            quotes=quotes,
            engine="model",
        )
        later = [since[index] for index in sorted(ranking[:_LATER_SHOWN])]
        yield _Candidate(RuleRemoval(cleanup, (rule,)), words, later)


def _current_rule(waiver: Waiver, readers: FileReaders) -> Rule | None:
    """Return the one line that has the waived words today."""
    then = waiver.rule
    # A copy in another file may be meant for another folder or agent, unless the first file is gone.
    files = [then.file] if then.file in readers.editable else readers.editable
    rules = [rule for file in files for rule in readers.rules(file) if rule.whole_sentences(waiver.words)]
    if len(rules) > 1:
        rules = [rule for rule in rules if (rule.heading, rule.text) == (then.heading, then.text)]
    return rules[0] if len(rules) == 1 else None


def _skim_prompt(turns: Sequence[Evidence]) -> str:
    return render("prompts/dismissals.j2", turns=list(map(_shortened, turns)))


def _claims_prompt(claims: Sequence[_Claim]) -> str:
    cases = [(_shortened(claim.turn, _JUDGED_TEXT, _JUDGED_CONTEXT), claim.rules) for claim in claims]
    return render("prompts/retire.j2", cases=cases)


def _upheld_prompt(candidates: Sequence[_Candidate]) -> str:
    cases = [(candidate.words, list(map(_shortened, candidate.later))) for candidate in candidates]
    return render("prompts/upheld.j2", cases=cases)


def _shortened(turn: Evidence, text: int = _SKIMMED_TEXT, context: int = _SKIMMED_CONTEXT) -> Evidence:
    later = tuple(excerpt(message, context) for message in turn.later)
    return turn.but(text=excerpt(turn.text, text), context=excerpt(turn.context, context), later=later)
