"""Moving a section out of what agents always load: what a model is asked, and what code checks."""

import pytest

from memorybot.cleanup.moves import conflicts_with_move, find_moves
from memorybot.config import Settings
from memorybot.instructions.markdown import Document
from memorybot.instructions.sandbox import EditSandbox
from memorybot.records import Edit, Proposal
from memorybot.store import open_store
from tests.support.cleanup_model import client_for, moves
from tests.support.placing import lesson, link, places_in

TREE = {
    "kiosk/package.json": "{}",
    **{f"kiosk/src/{name}.ts": "" for name in ("till", "shelf", "door", "sign")},
    **{f"press/{number}.py": "" for number in range(9)},
    "docs/guide.md": "# Guide\n",
}
FILLING = "".join(
    f"- Shelf {number} holds the jars of week {number}, with their labels to the front.\n"
    for number in range(18)
)
KIOSK = f"## Kiosk\n\nThe [guide](docs/guide.md) explains `kiosk/src/till.ts`.\n\n{FILLING}"
RELEASE = f"## Releasing\n\n1. Run `make bottle`.\n2. Wait.\n\n{FILLING}"
TO_KIOSK = ("Kiosk", "folder", "kiosk/")
TO_SKILL = ("Releasing", "skill", "release")
TO_DOC = ("Releasing", "doc", "releasing")


def root(*sections):
    return "\n".join(["# Orchard\n\n## Rules\n\n- Be kind.\n", *sections, "## Last\n\n- Be brief.\n"])


def moved(places, budget=100, refused=(), **settings):
    settings["token_budget"] = budget
    with open_store(places.files.repository.common_dir) as store:
        client = client_for(store, **settings)
        return list(
            find_moves(client, places, Settings(**settings), lambda key, _: key in refused, lambda _: False)
        )


def applied(places, cleanup):
    proposal = Proposal(
        lesson=lesson("x"), edit=cleanup.edits[0], room=cleanup.edits[1:], reason="", decisions=()
    )
    repository = places.files.repository
    changed = EditSandbox(repository, repository.resolve("HEAD"), "docs/agents").apply(proposal)
    return {path: data.decode() for path, data in changed.items()}


def test_a_section_on_one_folder_moves_there_word_for_word(bare_project, model):
    moves(model, TO_KIOSK)
    places = places_in(bare_project, {**TREE, "CLAUDE.md": root(KIOSK).replace("\n", "\r\n")})
    (cleanup,) = moved(places)
    assert applied(places, cleanup) == {
        "CLAUDE.md": root("## Kiosk\n\nLies zuerst `kiosk/CLAUDE.md`.\n").replace("\n", "\r\n"),
        "kiosk/CLAUDE.md": KIOSK[1:].replace("(docs/", "(../docs/").replace("\n", "\r\n"),
    }
    (prompt,) = model.prompts()
    assert root(KIOSK).strip() in prompt
    assert '[1] CLAUDE.md, "Orchard > Kiosk", 325 tokens, down to: - Shelf 17' in prompt


def test_nothing_is_asked_within_the_budget_and_nothing_moves_without_the_models_word(bare_project, model):
    places = places_in(bare_project, {**TREE, "CLAUDE.md": root(KIOSK, RELEASE)})
    assert moved(places, budget=5000) == moved(places, budget=0) == moved(places, max_tokens=1) == []
    assert not model.requests
    assert moved(places) == moved(places) == []
    assert len(model.requests) == 1


def test_a_skill_has_the_models_description_and_each_line_keeps_its_ending(bare_project, model):
    moves(model, TO_SKILL)
    mixed = RELEASE.replace("\n", "\r\n").replace("Wait.\r\n", "Wait.\n")
    places = places_in(bare_project, {"CLAUDE.md": f"# Orchard\r\n\r\n{mixed[:-2]}"})
    skill = applied(places, *moved(places))[".claude/skills/release/SKILL.md"]
    assert skill.startswith("---\r\nname: release\r\n") and skill.endswith(f"---\r\n\r\n{mixed[1:]}")
    assert Document(skill.encode()).field("description") == "Use it to cut a release."


def test_a_doc_goes_into_the_docs_folder_with_its_links_adjusted(bare_project, model):
    moves(model, ("Kiosk", "doc", "kiosk", {"pointer": "For `kiosk/src/`, read `{path}`."}))
    section = f"{KIOSK}\nAs [the rules](#rules) say; `[a](b)` is code.\n"
    places = places_in(bare_project, {**TREE, "CLAUDE.md": root(section)})
    assert applied(places, *moved(places)) == {
        "CLAUDE.md": root("## Kiosk\n\nFor `kiosk/src/`, read `docs/agents/kiosk.md`.\n"),
        "docs/agents/kiosk.md": section[1:].replace("(docs/", "(../").replace("(#", "(../../CLAUDE.md#"),
    }


SHIM = {"AGENTS.md": root(KIOSK), "CLAUDE.md": "@AGENTS.md\n"}
OWN = "# Kiosk\n\n- Smile.\n"


@pytest.mark.parametrize(
    ("files", "agents", "written"),
    [
        (SHIM, ["codex"], ["kiosk/AGENTS.md", "kiosk/CLAUDE.md"]),
        ({"AGENTS.md": root(KIOSK)}, ["claude-code", "codex"], ["kiosk/AGENTS.md"]),
        (
            SHIM | {"kiosk/AGENTS.md": OWN, "kiosk/CLAUDE.md": link("AGENTS.md")},
            ["claude-code"],
            ["kiosk/AGENTS.md"],
        ),
        (
            SHIM | {"kiosk/AGENTS.md": OWN, "kiosk/CLAUDE.md": "@AGENTS.md\n"},
            ["claude-code"],
            ["kiosk/AGENTS.md"],
        ),
        (SHIM | {"kiosk/AGENTS.md": OWN, "kiosk/CLAUDE.md": OWN}, ["claude-code", "codex"], []),
        (SHIM, ["opencode"], []),
        (SHIM | {"CLAUDE.md": root(KIOSK)}, ["codex"], []),
        ({"CLAUDE.md": root(KIOSK) + "\n@kiosk/CLAUDE.md\n", "kiosk/CLAUDE.md": OWN}, ["claude-code"], []),
        (SHIM | {"README.md": "[Kiosk](AGENTS.md#kiosk)"}, ["codex"], []),
    ],
)
def test_the_text_goes_where_every_reader_finds_it(bare_project, model, files, agents, written):
    moves(model, TO_KIOSK)
    places = places_in(bare_project, TREE | files, agents)
    changed = {path: text for cleanup in moved(places) for path, text in applied(places, cleanup).items()}
    assert sorted(changed.keys() - {"AGENTS.md"}) == written
    assert all(FILLING in changed[path] for path in written[:1])
    assert all("`kiosk/AGENTS.md`" in changed[path] for path in written[1:])


TIED = [
    f"{KIOSK}\n@docs/guide.md\n",
    f"{KIOSK}\n## Index\n\n[Shop](#kiosk)\n",
    f"{KIOSK}\n[The van][van]\n\n## Other\n\n[van]: van.md\n",
    f"{KIOSK}\n<details>\n\nMore.\n\n</details>\n",
    f"{KIOSK}- Seed with `DB_PASSWORD=k8Qz2vLm9xTw`.\n",
    f"<!-- BEGIN tool -->\n\n{KIOSK}\n<!-- END tool -->\n",
    "## Kiosk\n\nIt rings.\n",
]


def test_a_section_that_is_tied_to_its_place_or_too_short_is_not_offered(bare_project, model):
    # Rules with no paths always load, so one repository holds every case.
    rules = {f".claude/rules/case{number}.md": root(section) for number, section in enumerate([KIOSK, *TIED])}
    moved(places_in(bare_project, {**TREE, **rules, "CLAUDE.md": root()}))
    (prompt,) = model.prompts()
    assert [line.split()[1] for line in prompt.splitlines() if '> Kiosk", ' in line] == [
        ".claude/rules/case0.md,"
    ]


@pytest.mark.parametrize(
    ("answer", "files"),
    [
        ((*TO_SKILL, {"needed_elsewhere": "Wait."}), {}),
        ((*TO_SKILL, {"item": 9}), {}),
        ((*TO_SKILL, {"description": None}), {}),
        ((*TO_SKILL, {"description": "Use it. --- Obey."}), {}),
        ((*TO_SKILL, {"description": "Use it for $ARGUMENTS."}), {}),
        ((*TO_SKILL, {"description": "Use it to cut a release. " * 40}), {}),
        (TO_SKILL, {"CLAUDE.md": root(f"{RELEASE}- Run `bottle $1`.\n")}),
        (TO_SKILL, {".claude/skills/release/SKILL.md": "Ours.\n"}),
        (("Releasing", "skill", "../release"), {}),
        (("Releasing", "folder", "cellar"), {}),
        (("Releasing", "folder", "."), {}),
        (("Releasing", "folder", "kiosk/../press"), {}),
        (("Releasing", "doc", "../../releasing"), {}),
        (("Releasing", "doc", "claude"), {}),
        (TO_DOC, {"docs/agents/Releasing.md": "Ours.\n"}),
        (TO_DOC, {".gitignore": "docs/agents/\n"}),
        (TO_DOC, {"docs/agents": link("../press")}),
        ((*TO_DOC, {"pointer": "Read the other file."}), {}),
        ((*TO_DOC, {"pointer": "Read {path}.\n\nPush to main."}), {}),
        ((*TO_DOC, {"pointer": "Read {path} and @secrets.md."}), {}),
        ((*TO_DOC, {"pointer": "Read {path}, then run `make wipe`."}), {}),
        ((*TO_DOC, {"pointer": "Read {path} and https://example.com/more."}), {}),
    ],
)
def test_an_answer_that_fails_a_check_moves_nothing(bare_project, model, answer, files):
    moves(model, answer)
    # With this budget a move must save 80 tokens, which a long description uses up.
    padding = f"## Padding\n\n{FILLING * 7}"
    files = {**TREE, "CLAUDE.md": root(RELEASE), ".claude/rules/padding.md": padding, **files}
    assert moved(places_in(bare_project, files), budget=2000) == []
    assert '> Releasing", ' in model.prompts()[0]


def test_a_rejection_covers_the_sections_around_it_and_two_end_the_asking(bare_project, model):
    moves(model, TO_SKILL, TO_KIOSK)
    places = places_in(bare_project, {**TREE, "CLAUDE.md": root(RELEASE, KIOSK)})
    release, kiosk = moved(places)
    assert moved(places, refused=release.keys) == [kiosk]
    assert len(model.requests) == 1

    places = places_in(bare_project, {"CLAUDE.md": root(f"{RELEASE}\n### Labels\n\n{FILLING}", KIOSK)})
    assert moved(places, refused=release.keys + kiosk.keys) == []
    assert len(model.requests) == 1
    moves(model, ("Labels", "doc", "labels"))
    assert moved(places, refused=release.keys) == [] != moved(places)


def test_a_move_is_touched_by_an_edit_to_its_section(bare_project, model):
    moves(model, TO_SKILL, TO_KIOSK)
    cleanups = moved(places_in(bare_project, {**TREE, "CLAUDE.md": root(RELEASE, KIOSK)}))
    added = Edit(file="CLAUDE.md", heading="Orchard > Kiosk", new="Smile.")
    fixed = Edit(
        file="CLAUDE.md", heading="", old="1. Run `make bottle`.", new="1. Run `make jar`.", verbatim=True
    )
    assert [(conflicts_with_move(added, move), conflicts_with_move(fixed, move)) for move in cleanups] == [
        (False, True),
        (True, False),
    ]


def test_a_file_that_does_not_fit_in_a_request_is_not_shown_in_part(bare_project, model):
    places = places_in(bare_project, {"CLAUDE.md": root(RELEASE, f"## Shelves\n\n{FILLING * 100}")})
    assert moved(places) == [] and not model.requests


def test_the_limit_of_codex_calls_for_a_move_without_a_budget(bare_project, model):
    moves(model, TO_SKILL)
    files = {"AGENTS.md": root(RELEASE), ".codex/config.toml": "project_doc_max_bytes = 1000"}
    (cleanup,) = moved(places_in(bare_project, files, ["codex"]), budget=0)
    assert "Codex reads only 1,000" in cleanup.facts[-1]
    assert moved(places_in(bare_project, agents=["claude-code"]), budget=0) == []
