"""What a stale reference becomes: a fix, a removal, or work for a person.

In the texts, «old→new» has moved, «old» was deleted, «?old» never existed, and «→old» went to no known place.
"""

import re

import pytest

from memorybot.git import Repository
from memorybot.knowledge.edit import apply_edit
from memorybot.knowledge.files import Files
from memorybot.knowledge.reversal import reversal
from memorybot.propose.upkeep.mend import MAX_EDITS, NO_PLACE, NOT_OURS, REJECTED, WAITING, key_of, mend
from memorybot.records import Finding
from tests.support.checking import shell

MARK = re.compile(r"«([?→]?)([^»→#]+)(?:→([^»#]+))?(?:#(\w+))?»")
COMMAND = re.compile(r"(?:make|npm) ")


def unmarked(text):
    return MARK.sub(r"\2", text)


def findings_in(file, text):
    for number, line in enumerate(text.split("\n"), 1):
        for mark in MARK.finditer(line):
            (sign, old, new, commit), before = mark.groups(), unmarked(line[: mark.start()])
            kind = "link" if before.endswith(("](", "mdc:")) else "import" if before.endswith("@") else "path"
            yield Finding(
                file=file,
                line=number,
                column=len(before),
                reference=old,
                kind="task" if COMMAND.match(old) else "symbol" if old.endswith("_helper") else kind,
                problem="missing" if sign == "?" else "moved" if sign or new else "deleted",
                fix=new,
                commit=commit and commit * 40,
                message=f"`{old}` is not there.",
            )


@pytest.fixture
def lay_out(bare_project):
    def committed(texts):
        commit = bare_project.commit({file: unmarked(text) for file, text in texts.items()})
        findings = [each for file, text in texts.items() for each in findings_in(file, text)]
        return findings, Files(Repository(bare_project.root), commit)

    return committed


def page(text):
    return f"# Orchard\n\n## Trees\n\n{text}\n\n## Press\n\nBe gentle.\n"


NO_SECTION = "# Orchard\n\n## Press\n\nBe gentle.\n"
CHANGES = [
    ("Edit `«a/x.py→b/x.py»`, not `a/x.pyi`.", "Edit `b/x.py`, not `a/x.pyi`."),
    ("`«a.py→long/a.py»`, `«b.py»` and `«c.py→d.py»` press.", "`long/a.py`, `b.py` and `d.py` press."),
    ("[`a/x.md`](«../a/x.md→../b/y.md»#top)", "[`b/y.md`](../b/y.md#top)"),
    ("[x.md, in short](mdc:«a/x.md→b/y.md»)", "[y.md, in short](mdc:b/y.md)"),
    ("[«a/x.md→b/x.md»](«a/x.md→b/x.md»)", "[b/x.md](b/x.md)"),
    ("[the docs of ax.md](«docs→manual»)", "[the docs of ax.md](manual)"),
    ("### In `«a/→b/»`\n\n- See `«a/x.py→b/x.py»`.", "### In `b/`\n\n- See `b/x.py`."),
    (shell("«make a→make b»", "ls", "«make a→make b»"), shell("make b", "ls", "make b")),
    # Entries and pointers
    ("- `a/` - pears\n- `«b/»` - the Node.js press,\n  for cider\n- `c/`", "- `a/` - pears\n- `c/`"),
    ("- **`«a/»`**: pears\n\n- Keep it.\n\n- **Press**: `«make press» -j`", "- Keep it."),
    ("- Keep it.\n- `«a/»` (pears)\n  - `«a/b/»` - pips", "- Keep it."),
    ("- `src/` - code\n  - `«src/a/»` - pears", "- `src/` - code"),
    ("- Keep it.\n- **Pears**:\n  - [Pips](«?a.md»)", "- Keep it."),
    ("Keep it.\n\nFor the kinds of pear, see [the list](«a.md»).", "Keep it."),
    ("Keep it.\n\nThe `«a/»` folder holds pears.", "Keep it."),
    ("@a.md\n@«?b.md»\n@c.md", "@a.md\n@c.md"),
    ("> Keep it.\n>\n> See `«a.md»`.", "> Keep it."),
    ("1. Pick.\n2. `«make a»` - press", "1. Pick."),
    ("1. `«make a»` - pick\n1. Press.", "1. Press."),
    ("|a|b|\n|-|-|\n|`«a/»`|pears|\n|`b/`|pips|\n|Press|`«make a»`|", "|a|b|\n|-|-|\n|`b/`|pips|"),
    ("- Keep it.\n- The old press lives in `«a/»`.\n- `«make a»` runs the press.", "- Keep it."),
    ("- Keep it.\n- **Pears:** See `«a.md»` for the kinds.\n- `«make a»` - add a pear", "- Keep it."),
    ("- Keep it.\n- `«a/»` — старый пресс\n- `«b/»`: 古いプレス", "- Keep it."),
    # Orders that cannot be followed
    ("- Run `«make a»` before committing.\n- Keep it.", "- Keep it."),
    ("- Keep it.\n- To press pears, run `«a.sh»`.\n- Use `«make a»` to pick.", "- Keep it."),
    ("- Keep it.\n- Read `«a.md»` before pruning a tree.", "- Keep it."),
    # Parts of a line
    ("- Run `«make a»` and `make b` before you push.", "- Run `make b` before you push."),
    ("- Never shake a tree (see `«a.md»`).", "- Never shake a tree."),
    ("- Never shake a tree. See\n  `«a.md»` for why.\n- Pick.", "- Never shake a tree.\n- Pick."),
    ("- See `«a.md»`. Never shake a tree.", "- Never shake a tree."),
    ("Pears are in `a/`, `«b/»`, and `c/`.", "Pears are in `a/` and `c/`."),
    ("Pears: `a/`, `b/` or `«c/»`", "Pears: `a/` or `b/`"),
    ("Pears (`«a/»`, `b/`) are sweet.", "Pears (`b/`) are sweet."),
    # Code
    (shell("# Pick", "«make a» \\", "  FAST=1", "", "# Press", "make b"), shell("# Press", "make b")),
    (shell("make b", "", "# Pick them all", "python «a.py» -v"), shell("make b")),
    (shell("# Pears", "«make a»  # pick", "make b"), shell("# Pears", "make b")),
    (shell("├── a/", "│   └── x.py", "└── «b/»  # pips", "    └── y.py"), shell("└── a/", "    └── x.py")),
    (shell("├── «a/»", "│   └── x.py", "└── b/"), shell("└── b/")),
    (shell("|-- a/", "|   |-- x.py", "|   `-- «y.py»", "`-- b/"), shell("|-- a/", "|   `-- x.py", "`-- b/")),
    (shell("├── a/", "│   └── «x.py»", "├── «b/»", "└── «c/»"), shell("└── a/")),
    # Orphans
    ("- Keep it.\n\nTo pick:\n\n" + shell("«make a»", "«make b»"), "- Keep it."),
    ("**Folders**\n\n|a|b|\n|-|-|\n|`«a/»`|pears|", None),
    ("### Pears\n\n- `«a/»`\n\n### Pips\n\n- `«b/»`\n\n---", None),
]
FOR_A_PERSON = [
    "- Put each pear in `«a/»`.",
    "- Run `«make a»` before felling a tree.",
    "- Run `«make a»` to pick and tell the farmer.",
    "- Run `«make a»` to pick instead of shaking.",
    "- Run `«make a»`.\n- If it fails, pick by hand.",
    "- All new pears are in `«a/»`.",
    "- `«a.md»`: pears are weighed in grams",
    "- Weigh all pears: [why](«a.md»)",
    "- **No ladders**: see `«a.md»`.",
    "- [Pears are weighed in grams](«a.md»)",
    "|a|b|\n|-|-|\n|Store pears in straw|`«a.md»`|",
    "- `«a/»` — груши собирают только вручную",
    "- `«a/»`: 梨は必ず手で収穫すること",
    "- `«a/»` - Birnen nie mit der Leiter ernten",
    "- [Груши собирают только вручную](«a.md»)",
    "- `«a/»` has parts (`«a/b.py»`, `c.py`) that press.",
    shell("«make a» | less", "ls", "«make a»"),
    "- `«a/»` - pears, which `b/` presses",
    "- `«a/»` - pears. Pick them by hand.",
    "- `«a/»`: never shake a tree",
    "- Before a release: `«make a»`",
    "- `«a/»` - pears\n  - Pick them by hand.",
    "- `«?a/»` - pears",
    "- `«→a/»` - pears",
    "- [Pears](«?a.md») - the kinds",
    "- [Never shake a tree](«a.md»)",
    "At the close of each day, tidy up:\n\n" + shell("«make a»"),
    "- [`«a.md»`](https://example.com/pears)",
    "- `cp «a.py» b.py` - copies",
    "- Keep it. See `«a.md»`. It says why.",
    "- See `«a.md»` for why and run the press.",
    "- `a/` and `«b/»` are sweet.",
    "- Both are in `a/` and `«b/»`.",
    "1. `«make a»` - pick\n2. Press.",
    "There are two folders:\n\n- `«a/»`\n- `b/`",
    "Always run this before you push:\n\n" + shell("«make a»"),
    "Press the pears.\n\n" + shell("«make a»"),
    shell("«make a»") + "\n\nTakes an hour.",
    "`«a/»` holds pears.\n\n- Bosc\n- Comice",
    "### Step 2\n\n- `«a/»`",
    "[Below](#pears)\n\n### Pears\n\n- `«a/»`",
    "### `«a/»`\n\nPears.",
    "|a|b|c|\n|-|-|-|\n|Pears|`«a/»`|sweet|",
    "|a|b|\n|-|-|\n|`«a/»`|pears|\n|`└─b/`|pips|",
    shell("«make a» && make b", "ls"),
    shell("«make a» b", "ls"),
    shell("make b && \\", "«make a»"),
    shell("cd press", "«make a»"),
    shell("$ «make a»", "done"),
    shell("# Pick the ripe pears", "«make a»", "make b"),
    shell("# 1. Pick", "«make a»", "# 2. Press", "make b"),
    shell("if true; then", "«make a»", "fi"),
    shell("├── «a/»", "│   └── «→x.py»", "└── b/"),
    "```yaml\n«make a»\nb: c\n```",
]


WHOLLY_DEAD = """
Build the docs with `«make docs»`.
Use `«old_helper»()` to parse dates.
Deploy with `«scripts/deploy.sh»`.
Deploy to staging using `./«a.sh» --staging`
Run all the tests with `«make a»` or `«make b»`.
Start the dev server locally via `«npm run dev»`.
Regenerate the API client by running `python «a.py»`.
Set up the database with the `«a.sh»` script.
Lint and format the code with `«make a»` before committing.
You can preview the site with `«make a»`.
Always use the `«old_helper»()` helper for parsing dates.
Call `«old_helper»()` to load the config.
Use `«a.py»` for date formatting.
Use `«a.sh»` for deployments.
Execute `«a.sh»`.
To deploy, use `«a.sh»`.
For linting, run `«make a»`.
The docs are built with `«make docs»`.
Fixtures can be generated by `«a.py»`.
`«old_helper»()` parses dates.
**Docs:** Build them with `«make docs»`.
Build with `«make a»`. Deploy with `«a.sh»`.
"""
PARTLY_TRUE = """
Build the docs with `«make docs»` before a release.
Build the docs with `«make docs»` and commit the result.
Build the docs with `«make docs»`, never by hand.
Build the docs with `«make docs»`. They land in the wiki.
Build the docs in `site/` with `«make docs»`.
Build docs/site/ with `«make docs»`.
Build the docs with Sphinx via `«make docs»`.
Deploy on Fridays with `«a.sh»`.
Deploy only tagged commits with `«a.sh»`.
Deploy from main with `«a.sh»`.
Deploy weekly with `«a.sh»`.
Deploy manually with `«a.sh»`.
Deploy with `«a.sh»` (ask Ops for the key).
Deploy with `«a.sh»`; rollbacks are manual.
Deploy with `«a.sh»` once CI is green.
Deploy with `«→a.sh»`.
Deploy with `«?a.sh»`.
Deploy with `«a.sh» && ./notify.sh`.
Test every endpoint with `«a.sh»`.
Test new features with `«a.sh»`.
Build failures go away with `«make a»`.
Tests must pass with `«make a»`.
Sign commits with `«a.sh»`.
Wrap errors with `«old_helper»()`.
Stay consistent with `«a.py»`.
Check with `«docs/owners.md»`.
Start with `«docs/a.md»` open beside you.
Use `«old_helper»()` to parse dates as UTC.
Use `«old_helper»()` to parse ISO 8601 dates.
Use `«old_helper»()` to parse dates, which are always UTC.
Use `«old_helper»()` to parse dates instead of strptime.
Use `«old_helper»()` to parse untrusted input.
Use `«old_helper»()` to escape user input.
Use `«old_helper»()` to avoid SQL injection.
Use `«old_helper»()` for all database access.
Use `«old_helper»()` sparingly.
Use `«old_helper»()` or `strptime()` to parse dates.
Use `«a.py»` as a model for new commands.
Run `«make a»` to rotate the keys monthly.
Passwords are hashed with `«old_helper»()`.
All dates are parsed with `«old_helper»()`.
The docs are built nightly with `«make docs»`.
Never deploy with `«a.sh»`.
**Before a release:** build the docs with `«make docs»`.
"""
CHANGES += [(f"- {line}\n- Keep it.", "- Keep it.") for line in WHOLLY_DEAD.strip().split("\n")]
CHANGES += [
    ("Keep it.\n\nDeploy with `«a.sh»`.", "Keep it."),
    ("Keep it.\nDeploy with `«a.sh»`.\nTest with `make b`.", "Keep it.\nTest with `make b`."),
]
FOR_A_PERSON += [f"- {line}" for line in PARTLY_TRUE.strip().split("\n")]
FOR_A_PERSON += [
    "Deploy with `«a.sh»`.\nAllow an hour.",
    "Deploy with `«a.sh»`.\nNever do it on a Friday.",
    "Once a tag is pushed,\ndeploy with `«a.sh»`.",
]


def outcomes(lay_out, texts):
    """Each text once all that is proposed for it is taken, and the edits."""
    names = [f"case{n}/AGENTS.md" for n in range(len(texts))]
    findings, files = lay_out(dict(zip(names, texts, strict=True)))
    for name in names:
        upkeeps, _ = mend([each for each in findings if each.file == name], files, lambda key: False)
        data, edits = files.read(name), [edit for each in upkeeps for edit in each.edits]
        for edit in edits:
            data = apply_edit(data, edit)
        yield data.decode(), edits


def test_what_is_dead_goes_and_what_has_moved_is_corrected_and_each_can_be_taken_back(lay_out):
    texts = [page(before) for before, _ in CHANGES]
    results = list(outcomes(lay_out, texts))
    assert [text for text, _ in results] == [page(after) if after else NO_SECTION for _, after in CHANGES]
    for text, (_, edits) in zip(texts, results, strict=True):
        original = unmarked(text).encode()
        for edit in edits:
            edited = apply_edit(original, edit)
            assert apply_edit(edited, reversal(edited, edit, original)) == original


def test_a_line_with_anything_true_in_it_is_left_to_a_person(lay_out):
    texts = [*map(page, FOR_A_PERSON), "@«a.md»\n", "---\na: b\n---\n# Orchard\n\n- `«a/»`\n"]
    assert [text for text, _ in outcomes(lay_out, texts)] == list(map(unmarked, texts))


def test_a_cut_at_the_top_leaves_no_gap(lay_out):
    assert next(outcomes(lay_out, ["@«a.md»\n\nKeep it.\n"]))[0] == "Keep it.\n"


def test_text_that_is_not_ours_or_cannot_be_told_from_its_copy_is_left(lay_out):
    line = "- `«a/→b/»`\n"
    reasons = {
        "<!-- Generated by press. Do not edit. -->\n" + line: NOT_OURS,
        "# Pears\n\n> This file is auto-generated from the tree.\n\n" + line: NOT_OURS,
        f"<!-- BEGIN press -->\n{line}<!-- END press -->\n": NOT_OURS,
        "---\npaths: «a/→b/»\n---\n\npaths: a/\n": NO_PLACE,
        line + unmarked(line): NO_PLACE,
        "- \x0c`«a/→b/»`\n": NO_PLACE,
        "- Do not edit generated files.\n- Generated code is in `gen/`; never edit it.\n" + line: None,
    }
    findings, files = lay_out({f"case{n}/AGENTS.md": text for n, text in enumerate(reasons)})
    left = dict(mend(findings, files, lambda key: False)[1])
    assert [left.get(each, "").partition(":")[0] or None for each in findings] == list(reasons.values())


def test_related_findings_are_one_upkeep_and_the_most_read_come_first(lay_out):
    findings, files = lay_out(
        {
            "AGENTS.md": "Use `«src/a.py→src/pkg/a.py#1»`.\n\n- `«x/#1»` - pears\n- Pick.\n- `«y/#1»` - pips\n",
            "a/AGENTS.md": "Use `«src/b.py→src/pkg/b.py#2»` with `«z.py#3»`.\n",
            "b/AGENTS.md": "Use `«c.py→d.py»`.\nRun `«make a→make b»`.\n",
            "c/SKILL.md": "Use `«e.py→f.py»`.\n",
            "d/SKILL.md": "Use `«e.py→f.py»`.\n",
        }
    )
    upkeeps, left = mend(findings, files, lambda key: False)
    assert [(each.kind, each.summary) for each in upkeeps] == [
        ("fix", "Update 2 paths that moved to `src/pkg/`"),
        ("removal", "Remove 2 dead paths in `AGENTS.md`"),
        ("fix", "Update 2 stale references in `b/AGENTS.md`"),
        ("fix", "Change `e.py` to `f.py`"),
    ]
    assert upkeeps[0].facts == (
        "AGENTS.md:1: `src/a.py` is not there (1111111).",
        "a/AGENTS.md:1: `src/b.py` is not there (2222222).",
        "a/AGENTS.md:1: `z.py` is not there (3333333). It has no known successor, and stays.",
    )
    assert [each.reference for each, _ in left] == ["z.py"]


def test_a_rejection_outlasts_line_numbers_and_leaves_the_rest_of_its_group(lay_out):
    first, files = lay_out({"AGENTS.md": "Use `«a.py→b.py#1»`.\n"})
    rejected = mend(first, files, lambda key: False)[0][0].keys
    findings, files = lay_out({"AGENTS.md": "# Pears\n\nUse `«c.py→d.py#1»` and `«a.py→b.py#1»`.\n"})
    (upkeep,), left = mend(findings, files, rejected.__contains__)
    assert [each.new for each in upkeep.edits] == ["Use `d.py` and `a.py`."]
    assert (upkeep.keys, left) == ((key_of(findings[0]),), [(findings[1], REJECTED)])


def test_what_is_too_much_to_review_or_shares_a_line_waits(lay_out):
    many = "".join(f"- `«a/{n}.py→b/{n}.py»`\n" for n in range(MAX_EDITS + 2))
    drawn = shell("├── «x.py→y.py»", "└── «z.py»")
    findings, files = lay_out({"AGENTS.md": many, "a/AGENTS.md": drawn})
    upkeeps, left = mend(findings, files, lambda key: False)
    assert [len(each.edits) for each in upkeeps] == [MAX_EDITS, 1]
    assert [reason for _, reason in left] == [WAITING] * 3
