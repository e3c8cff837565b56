"""Compares short rules by their words."""

from memorybot.wording.exact import opposite_rules, rule_words, same_words, topics
from memorybot.wording.neighbours import Neighbours
from memorybot.wording.relations import agree, same_rule
from memorybot.wording.words import Wording, added_sentences, sentences, terms, without_reason, wording

__all__ = [
    "Neighbours",
    "Wording",
    "added_sentences",
    "agree",
    "opposite_rules",
    "rule_words",
    "same_rule",
    "same_words",
    "sentences",
    "terms",
    "topics",
    "without_reason",
    "wording",
]
