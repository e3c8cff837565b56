"""How likely a message is to hold a lesson, from 0 to 1. It ranks; it is not a probability."""

import re

from memorybot.distill.builtin.lexicon import INSTRUCTION_FILE, LASTING, PROCESS_NOUN
from memorybot.distill.builtin.message import own_sentences
from memorybot.distill.builtin.statements import statements

# Only a message with a sentence in the form of a rule reaches this.
TRIAGE_CUTOFF = 0.3

_CUES = [
    (re.compile(pattern, re.IGNORECASE), weight)
    for pattern, weight in (
        (rf"\b{INSTRUCTION_FILE}\b", 0.10),
        (rf"\b{LASTING}\b", 0.10),
        (r"\b(?:always|never|whenever|every time|only|unless)\b", 0.07),
        (r"\b(?:again|why did(?:n'?t)? you|you (?:forgot|keep|didn'?t)|i did(?: not|n'?t))\b", 0.07),
        (r"\b(?:should(?:n'?t)?|must|need to|make sure|supposed to)\b", 0.04),
        (r"\b(?:don'?t|do not|instead|not)\b", 0.03),
        (r"\b(?:we|our)\b", 0.03),
        (rf"\b{PROCESS_NOUN}\b", 0.02),
    )
]


def score(message: str) -> float:
    if found := statements(message):
        return max(statement.confidence for statement in found)
    own = " ".join(sentence.text for sentence in own_sentences(message))
    hints = sum(weight for pattern, weight in _CUES if pattern.search(own))
    return round(min(hints * min(1, 400 / max(len(message), 1)), TRIAGE_CUTOFF - 0.01), 2)
