"""Takes a rule out of the talk around it: "ok so", "from now on", "add to CLAUDE.md that"."""

import re

from memorybot.distill.builtin.forms import Force, Form, parse
from memorybot.distill.builtin.lexicon import (
    FILLER,
    INSTRUCTION_FILE,
    INTERJECTION,
    LASTING,
    PRACTICE_VERB,
    TOOL,
    VERB,
)

# An interjection is one only if it stands apart: "no, push to main" is not "no push to main".
_FILLERS = re.compile(
    rf"^(?:(?:{FILLER}|i think)\b(?!-)[ ,.:!-]*"
    rf"|{INTERJECTION}(?:(?:[,.:!]+| -+) *| (?=(?:always|never|don't|do not|we|you|no|please|from now)\b)))+",
    re.IGNORECASE,
)
_LASTING_FIRST = re.compile(rf"^{LASTING}(?![\w'])[ ,:-]*", re.IGNORECASE)
_LASTING_LAST = re.compile(
    rf",? (?:(?!remember|keep|bear){LASTING}|ever(?: again)?|(?<=, )always"
    r"|that's (?:our|the) (?:standard|convention|rule|policy)"
    r"|(?:and )?(?:add|put|write|note) (?:this|that|it) (?:down )?(?:to|in)"
    rf" (?:the |our |your )?@?{INSTRUCTION_FILE})$",
    re.IGNORECASE,
)
_ONLY_A_PLACE = re.compile(r"(?:this|our|whole) (?:repo|project|code|mono|team)", re.IGNORECASE)
_ONLY_A_TIME = re.compile(r"future(?! ref)", re.IGNORECASE)
_ONLY_A_REMINDER = re.compile(r"did|how many|(?:i|we)\b.* (?:told|said|agreed)", re.IGNORECASE)
# After these, even a plain statement of fact is offered as a rule.
_ANNOUNCES = re.compile(r"rule|convention|policy|reference|remember(?::| that)", re.IGNORECASE)
_OUR_PRACTICE = re.compile(
    rf"we {PRACTICE_VERB} |use {TOOL} .*\bfor\b|all \w+s are \w+ed (?:in|as|with) |\w+s (?:always|never) {VERB} ",
    re.IGNORECASE,
)

_FILE = re.compile(rf"\b{INSTRUCTION_FILE}\b", re.IGNORECASE)
_RECORDING = re.compile(
    r"\b(?:add|note|put|write|document|mention|update|record|save|remember)\b", re.IGNORECASE
)
_DISOWNING = re.compile(
    r"\b(?:remove|delete|drop|ignore|disregard|wrong|outdated|stale|no longer|but(?! make sure)|still)\b",
    re.I,
)
# What leads from the name of an instruction file to the rule that it holds, or should.
_FILE_TO_RULE = re.compile(
    r"(?:\bso(?: that)?(?: it(?= always| never))?|\bthat|:|\b(?:tells?|reminds?|asks?|instructs?) you(?: to)?"
    r"|\b(?:mention|say(?:s|ing)?|states?|suggests?|requires?|makes? sure)(?: that| to| you(?! \w+ to))?,?"
    r"|\bto(?= always| never| not)) ",
    re.IGNORECASE,
)
# What may stand between the two: "CLAUDE.md [needs a line] saying ...".
_BRIDGE = re.compile(
    r"(?: (?:file|should|must|also|already|clearly|explicitly|literally|to|and|but|needs? an? \w+))* ?",
    re.IGNORECASE,
)
_RULE_IN_FILE = re.compile(
    rf"\b(?:hint|rule|note|line|instruction)s? (?:in|to) (?:the |our |your )?@?{INSTRUCTION_FILE} to (.+)",
    re.IGNORECASE,
)
_RULE_THEN_FILE = re.compile(
    r"\b(?:add|put|write) an? (?:rule|note|line|reminder) (?:to|that|saying(?: to| that)?) (.+) (?:in|to) "
    rf"(?:the |our |your )?@?{INSTRUCTION_FILE}$",
    re.IGNORECASE,
)


def unframe(sentence: str, is_question: bool) -> tuple[Form | None, bool]:
    """The rule in a sentence, and whether the sentence says that it is meant to last."""
    # "Doesn't CLAUDE.md say ...?" reproaches, and "does CLAUDE.md say ...?" only asks.
    if not re.match(r"(?i)(?:does|do|is) (?!not)", sentence) and (form := _about_instruction_file(sentence)):
        return form, True
    body, markers = without_markers(sentence)
    is_reproach = any(marker.lower().startswith(("did", "how many")) for marker in markers)
    if is_question and not is_reproach and not re.match(r"(?:can|could) you\b", body, re.IGNORECASE):
        return None, False
    form = parse(body)
    ours = bool(_OUR_PRACTICE.match(body))
    if form is None and markers and (ours or any(map(_ANNOUNCES.search, markers))) and body.count(" ") >= 3:
        return Form(body, Force.REQUEST), True
    corrects = form is not None and form.force >= Force.CORRECTION
    return form, any(_lasts(marker, body, corrects or ours) for marker in markers)


def _lasts(marker: str, body: str, corrects: bool) -> bool:
    """ "Add a test in this repo" is a task, as is "I told you to fix the menu"; "in future we should..." is a plan."""
    if _ONLY_A_REMINDER.match(marker):
        return corrects or not re.match(r"\w+ (?:the|an?|my) [\w -]+$", body, re.IGNORECASE)
    if _ONLY_A_TIME.search(marker):
        return corrects or not re.match(r"(?:we|i)\b", body, re.IGNORECASE)
    return corrects or not _ONLY_A_PLACE.search(marker)


def without_markers(sentence: str) -> tuple[str, list[str]]:
    body = re.sub(r",? (?:please|pls|thanks|ok|okay)$", "", _FILLERS.sub("", sentence), flags=re.IGNORECASE)
    markers = []
    while match := _LASTING_FIRST.match(body):
        markers.append(match[0])
        body = _FILLERS.sub("", body[match.end() :])
    if match := _LASTING_LAST.search(body):
        markers.append(match[0])
        body = body[: match.start()]
    return body, markers


def _about_instruction_file(sentence: str) -> Form | None:
    """The rule in "add to CLAUDE.md that ..." or "doesn't AGENTS.md say to ...?"."""
    mention = _FILE.search(sentence)
    if mention is None or _DISOWNING.search(sentence):
        return None
    if match := _RULE_IN_FILE.search(sentence) or _RULE_THEN_FILE.search(sentence):
        return parse(match[1])
    for link in _FILE_TO_RULE.finditer(sentence, mention.end()):
        rest = _FILLERS.sub("", sentence[link.end() :])
        # Of a skill: "so that it always tags the release".
        rest = re.sub(rf"(?i)^(?:you )?(always|never) ({VERB})s?\b", r"\1 \2", rest)
        form = parse(rest)
        # "A skill that formats tables" is described, and "the skill says to ..." is quoted.
        describes = mention[0].lower() == "skill" and link[0].startswith(("that", "so"))
        adjacent = bool(_BRIDGE.fullmatch(sentence, mention.end(), link.start())) and not describes
        if link[0].startswith(("so", "make")) and not re.match(r"(?i)you |always |never |when", rest):
            continue
        if form and (adjacent or form.force == Force.STANDING):
            return form
        if adjacent and link[0].strip() in ("that", ":") and _RECORDING.search(sentence, 0, mention.start()):
            return Form(rest, Force.REQUEST) if rest.count(" ") >= 3 else None
    return None
