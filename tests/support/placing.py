"""Lessons placed in a real repository, without the stages before and after."""

from datetime import UTC, datetime

from memorybot.config import Settings
from memorybot.git import Repository
from memorybot.instructions.files import Files
from memorybot.propose.changes import Change
from memorybot.propose.edits import as_proposals
from memorybot.propose.places import Places
from memorybot.records import Lesson, Origin, Quote, TurnContext

NOW = datetime(2026, 3, 1, tzinfo=UTC)
RULES = "# Rules\n\n- Be brief.\n- Be kind.\n"

PRODUCT = dict.fromkeys(
    (
        *(f"web/src/{name}" for name in ("App.tsx", "pages/Home.tsx", "api/client.ts", "theme.css")),
        *(f"api/{name}.py" for name in ("routes/users", "services/jars", "schemas")),
        *("web/package.json", "mobile/App.swift", "tests/test_jars.py", "src/jar.py", "src/press/lid.py"),
    ),
    "",
)
FRONTEND = """- Put pages in `web/src/pages/`, and register each route in `web/src/App.tsx`.
- Fetch data through `web/src/api/client.ts`; never call `fetch` directly.
- Do not hardcode colours; use the tokens from `web/src/theme.css`.
- Keep the bundle below 200 kB, and run `npm run lint` in `web/` before committing.
"""
BACKEND = """- Routes go in `api/routes/`, and stay thin.
- Business logic belongs in `api/services/`.
- Validate input with the models in `api/schemas.py`.
"""
DEPLOYING = """- Staging deploys automatically on every merge to main.
- Production is deployed with `ship.sh prod`.
- Watch the error rate for ten minutes after each deploy.
- To roll back, deploy the previous image tag.
- Environment variables are set in the hosting dashboard.
"""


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


def quote(text, agent="claude-code", **setting):
    origin = Origin(
        id=text,
        source="",
        sighting="a",
        agent=agent,
        speaker="human",
        at=NOW,
        setting=TurnContext(**setting),
    )
    return Quote(text=text, origin=origin, explicit=True)


def lesson(text, *quotes, agent="claude-code", **fields):
    quotes = quotes or (quote(text, agent),)
    return Lesson(text=text, confidence=1, engine="builtin", quotes=quotes, **fields)


def proposed(places, *wanted, **settings):
    """Each of `wanted` is a rule's text, a lesson or a change."""
    lessons = (lesson(item) if isinstance(item, str) else item for item in wanted)
    changes = [
        lesson if isinstance(lesson, Change) else Change(lesson, lesson.kind, lesson.text, "")
        for lesson in lessons
    ]
    return as_proposals(changes, places, Settings(**settings), NOW)
