"""Separates what a person typed from the text that agents and editors add to a prompt."""

import re

from memorybot.records import PLAN_OPENINGS

_MACHINE_OPENINGS = (
    *PLAN_OPENINGS,
    "# AGENTS.md instructions",
    "<skill>",
    "<task-notification",
    "<teammate-message",
    "Base directory for this skill:",
    "Caveat: The messages below were generated",
    "Operation stopped by hook:",
    "Stop hook feedback:",
    "The user wants to clarify these questions",
    "This session is being continued from a previous conversation",
    "Tool loaded",
)
_INTERRUPT = re.compile(r"\[Request interrupted by user(?: for tool use)?\]")
_EDITOR_PREAMBLE_END = "## My request for Codex:"


def opening_tags(names: str) -> re.Pattern[str]:
    """Return a pattern for `without_elements`, of the tags whose name matches this expression."""
    return re.compile(rf"<({names})(?: [^<>]{{0,500}})?>")


_MACHINE_TAGS = opening_tags(
    r"system[-_](?:reminder|instruction)|ide_(?:opened_file|selection|diagnostics)"
    r"|local-command-(?:stdout|stderr|caveat)|bash-(?:input|stdout|stderr)|task-notification|teammate-message"
    r"|user-prompt-submit-hook|environment_context|user_instructions|subagent_notification|turn_aborted"
    r"|recommended_plugins|heartbeat"
)


def human_words(prompt: str) -> str:
    """Return the part of a prompt that the person typed, which may be none of it."""
    if prompt.lstrip().startswith(_MACHINE_OPENINGS):  # A notification has more machine text after its tag.
        return ""
    text = _INTERRUPT.sub("", without_elements(prompt, _MACHINE_TAGS)).strip()
    if text.startswith(_MACHINE_OPENINGS):
        return ""
    if text.startswith(("<command-name>", "<command-message>")):
        return text.partition("<command-args>")[2].partition("</command-args>")[0].strip()
    return text.rpartition(_EDITOR_PREAMBLE_END)[2].strip()


def without_elements(text: str, tags: re.Pattern[str]) -> str:
    """Remove these tags with their content. One that starts a line and is never closed takes the rest."""
    kept = []
    position = 0
    unclosed = set()
    while opening := tags.search(text, position):
        closing = f"</{opening[1]}>"
        end = -1 if closing in unclosed else text.find(closing, opening.end())
        if end >= 0:
            kept.append(text[position : opening.start()])
            position = end + len(closing)
        elif opening.start() == 0 or text[opening.start() - 1] == "\n":
            return "".join([*kept, text[position : opening.start()]])
        else:  # The person is talking about the tag.
            unclosed.add(closing)
            kept.append(text[position : opening.end()])
            position = opening.end()
    return "".join([*kept, text[position:]])
