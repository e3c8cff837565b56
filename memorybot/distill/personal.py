"""One person's taste and one machine's quirks, which stay out of the team's files."""

import re

from memorybot.records import Lesson

_OWN_MACHINE = re.compile(
    r"\b(?:my (?:own |local |work )?(?:machine|laptop|computer|mac(?:book)?|pc|set-?up|editor|ide|terminal|shell"
    r"|keyboard|screen|dotfiles)|this (?:laptop|computer|machine))\b",
    re.IGNORECASE,
)
_LOCAL_PATH = re.compile(r"(?<![\w.])(?:~/|/(?:Volumes|Applications|opt/homebrew|mnt/[a-z])/|[A-Z]:\\)")
_TASTE = re.compile(
    r"\b(?:personally|my (?:own |personal )?(?:taste|preference)|(?:just|only) for me"
    r"|I (?:like|hate|love)|(?:like|as if) I(?: am|'m))\b",
    re.IGNORECASE,
)
_MANNER_OF_TALK = re.compile(
    r"\b(?:(?:call|address) me\b|(?:talk|speak|explain(?: \w+)?|write) to me\b|apologi[sz]\w+|flatter\w*|sycophan\w+"
    r"|your (?:answers?|repl(?:y|ies)|responses?|explanations?|summaries|tone)\b|absolutely right"
    r"|(?:answer|reply|respond)(?: to me| me)? (?:briefly|concisely|tersely|in (?:bullet|english|french|german|spanish"
    r"|portuguese|italian|dutch|polish|russian|chinese|japanese|korean))|be (?:more )?(?:brief|concise|terse)\W*$)",
    re.IGNORECASE,
)


def personal_matter(lesson: Lesson) -> str | None:
    """A tidied rule may have lost the words that showed it to be personal, so its quotes are read too."""
    said = " ".join([lesson.text, *(quote.text for quote in lesson.quotes)])
    if _LOCAL_PATH.search(lesson.text) or _OWN_MACHINE.search(said):
        return "it is about one person's machine"
    if lesson.is_personal or _MANNER_OF_TALK.search(lesson.text) or _TASTE.search(said):
        return "it is one person's way of working; CLAUDE.local.md or their own settings can hold it"
    return None
