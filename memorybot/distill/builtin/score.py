"""How likely a message is to hold a lesson, from 0 to 1. It ranks; it is not a probability.

Most lessons are in no form that the engine can write down, so below the rules that it would propose, messages are
ranked by a sum of cues. The weights are set by judgement, and not fitted.
"""

import math

from memorybot.distill.builtin.lexicon import (
    INSTRUCTION_FILE,
    LASTING,
    PRACTICE_VERB,
    PROCESS_NOUN,
    TOOL,
    pattern,
)
from memorybot.distill.builtin.message import own_sentences
from memorybot.distill.builtin.spoken import spoken_statements
from memorybot.distill.builtin.statements import EXPLICIT
from memorybot.distill.builtin.tidy import normalise
from memorybot.records import Setting

_STRONG, _CLEAR, _FAIR, _WEAK = 2.0, 1.5, 1.0, 0.5
_NOT_ASKING = r"(?<!can )(?<!could )(?<!should )(?<!do )(?<!if )(?<!did )"
_CUES = (
    # It is meant to last.
    (_STRONG, rf"\b(?!skill\b){INSTRUCTION_FILE}\b|\b(?:update|add|fix|create)\b.{{0,30}}\bskill\b"),
    (_STRONG, rf"\b{LASTING}\b|\bin general\b"),
    (_STRONG, r"(?:^|[,:] |\b(?:we|you|should|must|and|please|to) )(?:always|never)\b(?! mind)"),
    (_FAIR, r"\b(?:remember|don't forget|note (?:this|that)|make a note|fyi|for the record)\b"),
    (_WEAK, r"\b(?:always|never|whenever|(?:every|each|any) time|unless|everywhere|usually|normally)\b"),
    # It reproaches, forbids or corrects.
    (
        _CLEAR,
        r"\b(?:why (?:did|didn't|are|would|do) you|you (?:forgot|keep|didn't|did not|missed|should have|shouldn't)"
        r"|i (?:did not|didn't|never) (?:say|ask|tell|want)|i (?:told|asked) you|(?:i|we) said|didn't (?:i|we))\b",
    ),
    (
        _FAIR,
        r"(?<!\bi )\b(?:don't|do not|(?:we|let's) not|shouldn't|should not|avoid|stop \w+ing)\b"
        r"(?! (?:worry|know|think|have|see|need))",
    ),
    (_WEAK, r"^(?:no+|nope|wrong|stop)\b|\bthat's (?:not|wrong)\b"),
    (
        _WEAK,
        r"\b(?:instead|rather than|prefer|is called|no longer|any ?more|keep (?:it|them|using))\b|, not \w",
    ),
    # It says how things are done here, and why.
    (_CLEAR, r"\b(?:intentional(?:ly)?|on purpose|by design|deliberate(?:ly)?|that's why|the reason)\b"),
    (_FAIR, rf"{_NOT_ASKING}\bwe (?:(?:only|also|don't|do not|usually) )?{PRACTICE_VERB}\b"),
    (_FAIR, r"\bour \w|\bwe(?:'re| are) (?:in|on|using)\b"),
    (
        _FAIR,
        r"\b(?:convention|polic[yi]|principle|guideline|standard|terminology|naming|idiomatic|consisten)",
    ),
    (_FAIR, r"(?:^|\b(?:we|you|to|please|just|should) )use\b|\byou (?:can|need to|have to)\b"),
    (_FAIR, r"\b(?:make sure|ensure|important)\b|!!"),
    (_WEAK, r"\b(?:because|since|otherwise|so that)\b"),
    (_WEAK, r"(?<!^)\b(?:should|must|ha(?:ve|s) to|needs? to|supposed to)\b(?! (?:we|i)\b)"),
    # It is about tools or process.
    (_WEAK, rf"\b{TOOL}\b|\bgitignore|`[a-z]+ [^`]+`"),
    (_WEAK, rf"\b(?:{PROCESS_NOUN}|amend|lint\w*|logging|issues?|tickets?)\b"),
    # It wonders, asks, or is about the task in hand.
    (-_WEAK, r"\b(?:maybe|perhaps|not sure|i wonder|i guess|what if|idk)\b"),
    (-_WEAK, r"^(?:what|where|which|how|is|are|does|do we|did|should (?:we|i))\b"),
    (-_WEAK, r"\b(?:for now|yet|this time|right now)\b|https?://"),
    (-_FAIR, r"\b(?:buttons?|pages?|modal|display\w*|click\w*|ui|icons?|screen\w*|tab)\b"),
)
_PATTERNS = [(pattern(f"(?m){cue}"), weight) for weight, cue in _CUES]
# Cues pile up by chance in a long message, and a rule does not fit in a very short one.
_USUAL_LENGTH = 160
_MIDPOINT = 3.0


def score(message: str, setting: Setting) -> float:
    found = spoken_statements(message, setting)
    own = "\n".join(normalise(sentence.text) for sentence in own_sentences(message))
    total = sum(weight for cue, weight in _PATTERNS if cue.search(own)) + _WEAK * bool(found)
    size = math.log(max(len(message), 1) / _USUAL_LENGTH)
    total -= size if size > 0 else -size / 10
    hinted = 1 / (1 + math.exp(_MIDPOINT - total))
    if any(statement.explicit for statement in found):
        return round(EXPLICIT + (1 - EXPLICIT) * hinted, 4)
    return round((EXPLICIT - 0.01) * hinted, 4)
