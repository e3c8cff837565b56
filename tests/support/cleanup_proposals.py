"""Cleanup of each kind, made by hand, and the files that it fits."""

from memorybot.cleanup.proposals import as_proposal
from memorybot.records import Cleanup, Edit
from tests.support.proposals import NOW, quote

STALE = "- The press is driven by `old/press.py`."
SQUASH = "Always squash commits before merging."
CELLAR = "## Cellar\n\n" + "".join(f"- Turn barrel {number} weekly.\n" for number in range(7))
SKILL_FILE = ".claude/skills/cellar/SKILL.md"
AGENTS = f"""\
# Orchard

## Layout

{STALE}
- Water the saplings daily.

| File | Job |
|---|---|
| `old/pump.py` | Pumps |
| `gone/tap.py` | Taps |
| `README.md` | Explains |

## Commands

```sh
make test
python gone/tap.py
python old/press.py
```

## Inside `old/pump.py`

- Prime it first.

## Pull requests

- Keep each pull request small.
- {SQUASH}
- Rebase on main before a review.
- Water the saplings daily.
- Never rebase.
- Name the variety.

{CELLAR}"""
FILES = {"AGENTS.md": AGENTS, "press/AGENTS.md": "# Press\n\n- Start with `old/press.py`.\n"}


def lines(heading, old, new="", file="AGENTS.md"):
    return Edit(file=file, heading=heading and f"Orchard > {heading}", old=old, new=new, verbatim=True)


def corrected(heading, old, **fields):
    return lines(heading, old, old.replace("old/", "new/"), **fields)


def cleanup(kind, summary, *edits, keys=None, **fields):
    fields = {"reason": "It no longer holds.", "facts": ("It was checked.",)} | fields
    return Cleanup(kind=kind, summary=summary, edits=edits, keys=keys or (summary,), **fields)


def proposed(*arguments, **fields):
    return as_proposal(cleanup(*arguments, **fields), NOW)


FIX = proposed(
    "fix",
    "Point into `new/`",
    corrected("Inside `old/pump.py`", "## Inside `old/pump.py`"),
    corrected("Commands", "python old/press.py"),
    corrected("Layout", "| `old/pump.py` | Pumps |"),
    corrected("Layout", STALE),
    corrected("", "- Start with `old/press.py`.", file="press/AGENTS.md"),
)
REMOVAL = proposed(
    "removal",
    "Remove `gone/tap.py`",
    lines("Commands", "python gone/tap.py"),
    lines("Layout", "| `gone/tap.py` | Taps |"),
)
MERGE = proposed(
    "merge", "Say it once", lines("Pull requests", "- Water the saplings daily."), engine="model"
)
RESOLVE = proposed("resolve", "Keep rebasing", lines("Pull requests", "- Never rebase."), engine="model")
RETIRE = proposed(
    "retire",
    "Retire the rule on squashing",
    lines("Pull requests", f"- {SQUASH}"),
    quotes=(quote("ignore that line about squashing"),),
    facts=(),
    engine="model",
)
_SKILL = f"---\nname: cellar\ndescription: Use in the cellar.\n---\n\n{CELLAR}"
MOVE = proposed(
    "move",
    "Move Cellar to a skill",
    lines("Cellar", CELLAR),
    Edit(file=SKILL_FILE, heading="", new=CELLAR, template=_SKILL, verbatim=True),
)
KINDS = (FIX, REMOVAL, MERGE, RESOLVE, RETIRE, MOVE)
