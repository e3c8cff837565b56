"""What the agent was doing around each human turn."""

import re
from collections.abc import Sequence

from memorybot.records import Event, Setting

_LOADS_SKILL = re.compile(r"^Skill ([\w:-]+)$|([\w-]+)/SKILL\.md\b")
_SKILL_TURNS = 4
_FILES = 8


def settings_of(events: Sequence[Event]) -> dict[str, Setting]:
    """By the key of each human turn."""
    skills: dict[str, tuple[str, int]] = {}
    changed: list[list[str]] = [[]]
    skill, turns_ago = "", 0
    for event in events:
        if event.kind == "human":
            skills[event.key] = (skill, turns_ago) if skill and turns_ago < _SKILL_TURNS else ("", 0)
            turns_ago += 1
            changed.append([])
        elif event.files:
            changed[-1] += event.files
        elif event.kind in ("tool", "command") and (loaded := _LOADS_SKILL.search(event.text)):
            skill, turns_ago = loaded[1] or loaded[2], 0
    return {
        key: Setting(skill=name, turns_ago=ago, files=tuple(dict.fromkeys(before[-_FILES:] + after[:_FILES])))
        for (key, (name, ago)), before, after in zip(skills.items(), changed, changed[1:], strict=False)
    }
