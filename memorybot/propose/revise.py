"""Changes to a written line that need no model."""

import re

from memorybot.wording import added_sentences, sentences, terms

_STRESSED = re.compile(r"(?i:^\W*(?:important|critical|warning)\b)|\bIMPORTANT\b")
# "**Tests:** run them with tox" keeps its label.
_LABEL = re.compile(r"^\*\*[^*]{1,40}(?::\*\*|\*\*:) ")


def sentence_about(passage: str, rule: str) -> str:
    """The one that is nearest to the rule."""
    parts = sentences(_LABEL.sub("", passage)) or [passage]
    return max(parts, key=lambda each: len(terms(rule) & terms(each)))


def revised(passage: str, sentence: str, line: str) -> str:
    """The line takes the place of one sentence. The label and the other sentences stay, once."""
    new = added_sentences(_LABEL.sub("", passage), _LABEL.sub("", line) if _LABEL.match(passage) else line)
    needs_stop = not passage.endswith(sentence) and not new.endswith((".", "!", "?"))
    return passage.replace(sentence, f"{new}." if needs_stop else new, 1)


def stressed(sentence: str) -> str:
    return f"IMPORTANT: {sentence}"


def is_stressed(passage: str) -> bool:
    return bool(_STRESSED.search(passage))
