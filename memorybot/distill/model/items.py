"""Evidence as a model is shown it."""

from collections.abc import Callable

from memorybot.records import Evidence, Setting
from memorybot.text import cut_middle, one_line

_TRIAGE_TEXT = 800
_TRIAGE_CONTEXT = 160
_EARLIER_TEXT = 300
_AGENT_TEXT = 500
_WRITTEN_TEXT = 1_200

Shown = Callable[[Evidence], Evidence]


def for_extract(item: Evidence) -> Evidence:
    """On one line, so that no text can pose as another numbered item."""
    text = one_line(item.text)
    if item.origin.kind != "turn":
        text = cut_middle(text, _WRITTEN_TEXT if item.origin.speaker == "human" else _AGENT_TEXT)
    setting = Setting(skill=one_line(item.origin.setting.skill))
    return item.but(
        origin=item.origin.but(setting=setting),
        text=text,
        context=one_line(item.context),
        earlier=cut_middle(one_line(item.earlier), _EARLIER_TEXT),
    )


def for_triage(item: Evidence) -> Evidence:
    item = for_extract(item)
    return item.but(
        text=cut_middle(item.text, _TRIAGE_TEXT),
        context=cut_middle(item.context, _TRIAGE_CONTEXT),
        earlier="",
    )
