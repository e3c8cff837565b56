"""Lessons placed in a real repository, without the stages before and after."""

from datetime import UTC, datetime

from memorybot.config import Settings
from memorybot.git import Repository
from memorybot.knowledge.files import Files
from memorybot.propose.edits import propose
from memorybot.propose.kinds import Change
from memorybot.propose.places import Places
from memorybot.records import Lesson, Origin, Quote, Setting

NOW = datetime(2026, 3, 1, tzinfo=UTC)
RULES = "# Rules\n\n- Be brief.\n- Be kind.\n"


def link(target):
    return ("link", target)


def lay_out(project, files):
    for name, content in files.items():
        if isinstance(content, tuple):
            (project.root / name).parent.mkdir(parents=True, exist_ok=True)
            (project.root / name).symlink_to(content[1])
    project.commit({name: content for name, content in files.items() if not isinstance(content, tuple)})


def places_in(project, files=None, agents=("claude-code",)):
    if files:
        lay_out(project, files)
    tree = Files(Repository(project.root), "HEAD")
    return Places(tree, tree.target(agents), agents)


def quote(text, **setting):
    origin = Origin(
        id=text,
        source="",
        sighting="a",
        agent="claude-code",
        speaker="human",
        at=NOW,
        setting=Setting(**setting),
    )
    return Quote(text=text, origin=origin, explicit=True)


def lesson(text, *quotes, **fields):
    return Lesson(text=text, confidence=1, engine="builtin", quotes=quotes or (quote(text),), **fields)


def proposed(places, *wanted, **settings):
    """Each of `wanted` is a rule's text, a lesson or a change."""
    lessons = (lesson(each) if isinstance(each, str) else each for each in wanted)
    changes = [
        each if isinstance(each, Change) else Change(each, each.kind, each.text, "") for each in lessons
    ]
    return propose(changes, places, Settings(**settings), NOW)
