"""Evidence as a model is shown it."""

from collections.abc import Callable

from memorybot.records import Evidence, Setting
from memorybot.text import cut_middle, one_line

# In characters.
_TRIAGE_TEXT = 1_000
_TRIAGE_AGENT_TEXT = 240
_TRIAGE_CONTEXT = 120
# A longer message says by itself what it is about.
_SHORT_TEXT = 80
_NEIGHBOUR_TEXT = 300
_AGENT_TEXT = 500
_WRITTEN_TEXT = 2_000

Shown = Callable[[Evidence], Evidence]


def for_extract(item: Evidence) -> Evidence:
    """On one line, so that no text can pose as another numbered item."""
    text = one_line(item.text)
    if item.origin.kind != "turn":
        text = cut_middle(text, _WRITTEN_TEXT if item.origin.speaker == "human" else _AGENT_TEXT)
    setting = Setting(skill=one_line(item.origin.setting.skill))
    earlier, *later = (cut_middle(one_line(each), _NEIGHBOUR_TEXT) for each in (item.earlier, *item.later))
    return item.but(
        origin=item.origin.but(setting=setting),
        text=text,
        context=one_line(item.context),
        earlier=earlier,
        later=tuple(later),
    )


def for_triage(item: Evidence) -> Evidence:
    limit = _TRIAGE_TEXT if item.origin.speaker == "human" else _TRIAGE_AGENT_TEXT
    text = cut_middle(one_line(item.text), limit)
    needs_context = len(text) <= _SHORT_TEXT or item.origin.kind != "turn"
    return Evidence(
        origin=item.origin.but(setting=Setting()),
        text=text,
        context=cut_middle(one_line(item.context), _TRIAGE_CONTEXT) if needs_context else "",
    )
