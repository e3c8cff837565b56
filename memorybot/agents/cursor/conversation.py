"""Reads Cursor's rows, and makes up for the ids and times that they lack."""

import re
from collections import Counter
from datetime import datetime, timedelta, timezone

from memorybot.agents.jsonl import Rows, as_name, as_row, as_rows, text_of
from memorybot.agents.timeline import Timeline
from memorybot.agents.tools import Call, Tools
from memorybot.records import Session
from memorybot.text import fingerprint

_TOOLS = Tools(
    shells=("Shell", "run_terminal_cmd"),
    editors=("ApplyPatch", "Delete", "Edit", "EditNotebook", "MultiStrReplace", "StrReplace", "Write"),
)
_TIME = re.compile(r"<timestamp>\w+, ([^<(]{1,40}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SKILL = re.compile(r"^Skill Name: .*\nPath: (.+)", re.MULTILINE)
_OPENING, _CLOSING = "<user_query>", "</user_query>"
# Cursor sends these itself, when a background task ends and when a plan is built.
_MACHINE_QUERIES = (
    "Briefly inform the user about the task result",
    "Implement the plan as specified, it is attached for your reference",
    "Perform any necessary follow-up actions",
)


def read(facts: Session, named_by_cursor: bool, rows: Rows, timeline: Timeline) -> Session:
    """`facts.id` is the file's name. A name that a person chose may be another session's too."""
    scope = time = ""
    repeats: Counter[str] = Counter()

    def identity(*step: object) -> str:
        """Counted among equal steps only, so that it survives the loss of other rows."""
        key = fingerprint(time, *step)
        repeats[key] += 1
        return f"{scope}:{time}:{repeats[key]}"

    for line, row in rows:
        content = as_row(row.get("message")).get("content")
        text = text_of(content)
        context, query = _split(text) if row.get("role") == "user" else ("", "")
        time = _time(context) or time
        timeline.move_to(line, time)
        if not scope:
            if not (named_by_cursor or _UUID.fullmatch(facts.id)):
                facts = facts.but(id=f"{facts.id}-{fingerprint(time, query or text, length=8)}")
            # A fork or a renamed copy opens with the same words at the same time.
            scope = fingerprint(time, query) if time and facts.kind != "subagent" else facts.id
        if query and facts.kind != "subagent" and not any(each in query for each in _MACHINE_QUERIES):
            timeline.human(identity("human", query), query)
            for path in _SKILL.findall(context.partition("<manually_attached_skills>")[2]):
                timeline.skill(identity("skill", path), path)
        elif row.get("role") == "assistant":
            text = text.replace("[REDACTED]", "").strip()
            timeline.agent(identity("agent", text), text)
            for block in as_rows(content):
                if block.get("type") == "tool_use":
                    call = Call(as_name(block.get("name")), block.get("input"))
                    _TOOLS.record(timeline, identity("tool", call.name), call, "", failed=False)
    return facts


def _split(text: str) -> tuple[str, str]:
    """The editor's context and what was typed. An attached file may hold the tags too, but comes first."""
    body, closed, _ = text.rpartition(_CLOSING)
    if not closed:
        return text, ""
    context, opened, query = f"\n{body}".rpartition(f"\n{_OPENING}")
    if not opened:
        context, _, query = body.partition(_OPENING)
    return context, query.strip()


def _time(context: str) -> str:
    if not (found := _TIME.search(context)):
        return ""
    local, sign, hours, minutes = found.groups("0")
    offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
    try:
        at = datetime.strptime(" ".join(local.split()), "%b %d, %Y, %I:%M %p").replace(
            tzinfo=timezone(offset)
        )
    except ValueError:
        return ""
    return at.isoformat()
