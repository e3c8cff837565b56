"""Which skill was in use when a person spoke, in each agent's own format."""

import pytest

from memorybot.agents import discovery
from memorybot.agents.source import Source
from memorybot.collect.digest import build_digest
from memorybot.collect.prune import prune
from tests.support.transcripts import Claude, Codex
from tests.support.writers.copilot_cli import Copilot
from tests.support.writers.cursor import Cursor
from tests.support.writers.gemini_cli import Gemini
from tests.support.writers.opencode import OpenCode
from tests.support.writers.pi import Pi

SLASH = "<command-message>graft</command-message>\n<command-name>/graft</command-name>"


def body(session, folder):
    return session.human(f"Base directory for this skill: {folder}\n\n# Graft", isMeta=True)


def injected(session, folder):
    text = f"<skill>\n<name>graft</name>\n<path>{folder}/SKILL.md</path>\n# Graft\n</skill>"
    return session.row("response_item", type="message", role="user", content=[{"text": text}])


def attached(session, folder):
    skills = (
        f"<manually_attached_skills>\nSkill Name: graft\nPath: {folder}/SKILL.md\n</manually_attached_skills>"
    )
    return session.human("the old pear", context=skills)


def activated(session, folder):
    listing = f"<available_resources>\n  Showing up to 200 items.\n\n{folder}/\n└───SKILL.md\n</available_resources>"
    return session.tool("activate_skill", {"name": "graft"}, listing)


LOADS = {
    "claude tool": (
        Claude,
        lambda session, at: body(session.tool("Skill", {"skill": "graft"}, "Launching"), at),
    ),
    "claude slash": (Claude, lambda session, at: body(session.human(SLASH), at)),
    "codex mention": (Codex, injected),
    "codex shell": (
        Codex,
        lambda session, at: session.shell(f"pwd && sed -n '1,200p' {at}/SKILL.md", "# Graft"),
    ),
    "gemini": (Gemini, activated),
    "opencode": (
        OpenCode,
        lambda session, at: session.tool("skill", {"name": "graft"}, metadata={"dir": at}),
    ),
    "copilot": (
        Copilot,
        lambda session, at: session.event("skill.invoked", name="graft", path=f"{at}/SKILL.md"),
    ),
    "pi command": (
        Pi,
        lambda session, at: session.human(f'<skill name="graft" location="{at}/SKILL.md">\nCut.\n</skill>'),
    ),
    "pi read": (Pi, lambda session, at: session.tool("read", {"path": f"{at}/SKILL.md"}, "# Graft")),
    "cursor": (Cursor, attached),
}


def contexts(session):
    (read,) = (transcript.read() for transcript in discovery.transcripts(Source(session.save().path)))
    pruned = prune(read)
    return [turn.setting for turn in build_digest(pruned, pruned.id, pruned.events).turns]


def skill_after(session):
    return contexts(session.agent("Done.").human("seal the cut with wax").agent("Yes."))[-1].skill


@pytest.mark.parametrize("way", LOADS)
def test_the_repositorys_skill_counts_and_a_personal_one_of_the_same_name_does_not(way, home):
    writer, load = LOADS[way]
    root = home / "orchard"
    for cwd, owner, expected in ((root, root, "graft"), (root / "rows", root, "graft"), (root, home, "")):
        session = writer(home, cwd).human("graft the tree")
        load(session, f"{owner}/.agents/skills/graft")
        assert skill_after(session) == expected
        session.path.unlink()


@pytest.mark.parametrize(
    "command",
    [
        "rg -n wax {}",
        "ls -l {}",
        "git add {}",
        "wc -l {}",
        "sed -i s/a/b/ {}",
        "cat > {} <<EOF",
        "git diff {}",
    ],
)
def test_handling_the_file_is_not_using_the_skill(command, home):
    session = Codex(home, home / "orchard").human("tidy up")
    assert not skill_after(session.shell(command.format(".agents/skills/graft/SKILL.md"), ""))


def test_reading_a_skill_to_edit_it_or_among_many_is_not_using_it(home):
    file = ".agents/skills/{}/SKILL.md".format
    editing = Codex(home, home / "orchard").shell(f"cat {file('graft')}", "").edit(file("graft"))
    survey = Codex(home, home / "orchard").shell(f"cat {file('a')} {file('b')} {file('c')}", "")
    assert (skill_after(editing), skill_after(survey)) == ("", "")


def test_a_skill_outlasts_a_built_in_command_but_not_many_turns(home):
    session = Claude(home, home / "orchard").human(SLASH).agent("Grafting.")
    session.human("<command-name>/context</command-name>").human(
        "<local-command-stdout>9%</local-command-stdout>"
    )
    for number in range(5):
        session.human(f"branch {number}").agent("Done.")
    assert [(context.skill, context.turns_ago) for context in contexts(session)] == [
        *(("graft", ago) for ago in range(4)),
        ("", 0),
    ]
