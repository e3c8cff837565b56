"""Proposals of each shape, made by hand, and the files that they fit."""

from datetime import UTC, datetime

from memorybot.config import load_settings
from memorybot.git import Repository
from memorybot.records import Base, Batch, Decision, Edit, Lesson, Load, Origin, Procedure, Proposal, Quote
from memorybot.review.branch import new_batch
from memorybot.review.context import local_base
from memorybot.review.local import save_and_write
from memorybot.store import open_store
from memorybot.text import fingerprint

NOW = datetime.now(UTC)
GRAFTING = "Graft only in early spring, onto rootstock of the same family."
POINTER = "Before grafting, read `docs/agents/grafting.md`."
FILES = {
    "AGENTS.md": f"""\
# Orchard

## Testing

- Run the tests with `make test`.

## Trees

- Water the saplings daily.
- {GRAFTING}

## Pull requests

- Keep each pull request small.
""",
    "press/main.py": "print()\n",
}
SKILL_FILE = ".claude/skills/bottle-cider/SKILL.md"
DOC_FILE = "docs/agents/grafting.md"
SUMMARY = "Bottles a batch of cider and labels it."
STEPS = ("Run `make rinse`.", "Run `make fill`.", "Print the labels.")
SKILL_TEXT = f"""\
---
name: bottle-cider
description: Use when a batch is ready to bottle.
---

# Bottle cider

{SUMMARY}

""" + "".join(f"{number}. {step}\n" for number, step in enumerate(STEPS, 1))


def quote(text, person="git:ann", **origin):
    seen = {"id": text, "source": "a session", "sighting": text, "agent": "codex", "speaker": "human"}
    return Quote(text=text, origin=Origin(**seen, at=NOW, person=person, **origin), explicit=True)


def proposal(edit, *room, objections=(), procedure=None, **fields):
    lesson = Lesson(
        id=fingerprint(edit.file, edit.new, length=8),
        text=edit.new,
        confidence=1,
        engine="builtin",
        quotes=(quote("as I keep saying"),),
        objections=objections,
        procedure=procedure,
    )
    opened = (Decision(outcome="open", at=NOW),)
    return Proposal(
        lesson=lesson, edit=edit, room=room, reason="It came up twice.", decisions=opened, **fields
    )


def rule(text, file="AGENTS.md", heading="Orchard > Testing", **fields):
    return Edit(file=file, heading=heading, new=text, **fields)


PLAIN = proposal(rule("Never sleep in tests."))
NESTED = proposal(rule("Clean the filter after each run.", "press/AGENTS.md", "Press"))
SKILL = proposal(
    rule(SUMMARY, SKILL_FILE, "", template=SKILL_TEXT),
    kind="skill",
    procedure=Procedure(name="bottle-cider", description="Use when a batch is ready to bottle.", steps=STEPS),
)
MOVING = proposal(
    rule("Name the variety in each title.", heading="Orchard > Pull requests"),
    rule(POINTER, heading="Orchard > Trees", old=GRAFTING),
    rule(GRAFTING, DOC_FILE, "Grafting", template="# Grafting\n"),
    load=Load(before=5_020, after=4_990, budget=5_000),
)
SHARPER = proposal(
    rule("**Always** run the tests with `make test`.", old="Run the tests with `make test`."), kind="sharpen"
)


def batch_of(project, *proposals):
    repository = Repository(project.root)
    return new_batch(
        repository, load_settings(project.root), local_base(repository, None), proposals, [], NOW
    )


def unbuilt(*proposals):
    base = Base(commit="a" * 40, branch="main")
    return Batch(branch="memorybot/2026-03-01-abcd", base=base, created=NOW, proposals=proposals)


def put(project, *proposals):
    """On a local branch, as `run` leaves them."""
    repository = Repository(project.root)
    with open_store(repository.common_dir) as store:
        return save_and_write(repository, store, batch_of(project, *proposals))
