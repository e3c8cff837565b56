"""What a stale reference becomes with no model: a fix, a removal, or work for a person.

In the texts, «old→new» has moved, «old» was deleted, «?old» never existed, and «→old» went to no known place.
"""

import re

import pytest

from memorybot.cleanup.fixes import MAX_EDITS, NO_PLACE, NOT_OURS, REJECTED, WAITING, fixes_for, reference_key
from memorybot.git import Repository
from memorybot.instructions.edit import apply_edit
from memorybot.instructions.files import Files
from memorybot.records import Finding
from memorybot.review.undo import reversal
from tests.support.stale_files import fenced, page

MARK = re.compile(r"«([?→]?)([^»→#]+)(?:→([^»#]+))?(?:#(\w+))?»")
COMMAND = re.compile(r"(?:make|npm) ")


def unmarked(text):
    return MARK.sub(r"\2", text)


def findings_in(file, text, deletion=None):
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
                commit=commit and commit * 40 if sign or new else deletion,
                message=f"`{old}` is not there.",
            )


@pytest.fixture
def lay_out(bare_project):
    def committed(texts):
        gone = [
            f"gone/{finding.reference}{'x' * finding.reference.endswith('/')}"
            for file, text in texts.items()
            for finding in findings_in(file, text)
            if finding.problem == "deleted"
        ]
        bare_project.commit({file: unmarked(text) for file, text in texts.items()} | dict.fromkeys(gone, ""))
        bare_project.git("rm", "-qr", "--ignore-unmatch", "gone")
        commit = bare_project.commit({})
        findings = [finding for file, text in texts.items() for finding in findings_in(file, text, commit)]
        return findings, Files(Repository(bare_project.root), commit)

    return committed


CHANGES = [
    ("Edit `«a/x.py→b/x.py»`, not `a/x.pyi`.", "Edit `b/x.py`, not `a/x.pyi`."),
    ("`«a.py→long/a.py»` and `«c.py→d.py»` press.", "`long/a.py` and `d.py` press."),
    ("[`a/x.md`](«../a/x.md→../b/y.md»#top)", "[`b/y.md`](../b/y.md#top)"),
    ("[x.md, in short](mdc:«a/x.md→b/y.md»)", "[y.md, in short](mdc:b/y.md)"),
    ("[«a/x.md→b/x.md»](«a/x.md→b/x.md»)", "[b/x.md](b/x.md)"),
    ("[the docs of ax.md](«docs→manual»)", "[the docs of ax.md](manual)"),
    ("### In `«a/→b/»`\n\n- See `«a/x.py→b/x.py»`.", "### In `b/`\n\n- See `b/x.py`."),
    (fenced("«make a→make b»", "ls", "«make a→make b» -j"), fenced("make b", "ls", "make b -j")),
    (fenced("├── «x.py→y.py»", "└── «z.py»"), fenced("├── y.py", "└── z.py")),
    # Entries
    ("- `a/` - pears\n- `«b.js»` - the press, for cider\n- `c/`", "- `a/` - pears\n- `c/`"),
    ("- **`«a.py»`**: pears\n\n- Keep it.\n\n- `«make press»`", "- Keep it."),
    ("- `src/` - code\n  - `«src/a.py»` - pears\n  - `src/b.py`", "- `src/` - code\n  - `src/b.py`"),
    ("- Keep it.\n- [Pips](«a.md»)\n- [Pears](mdc:«b.md») - the kinds", "- Keep it."),
    ("@a.md\n\n@«b.md»\n\n@c.md", "@a.md\n\n@c.md"),
    ("|a|b|\n|-|-|\n|`«a.py»`|pears|\n|`b/`|pips|\n|`«make a»`|Press|", "|a|b|\n|-|-|\n|`b/`|pips|"),
    ("- Keep it.\n- `«make a»` - add a pear\n- `«old_helper»()`: parses dates.", "- Keep it."),
    ("- Keep it.\n- `«a.py»` - one two three four five six seven eight", "- Keep it."),
]
# Each stands beside another item, so that only its own words keep it.
ITEMS_FOR_A_PERSON = [
    "`«a.py→long/a.py»`, `«b.py»` and `«c.py→d.py»` press.",
    "`«a/»` - pears",
    "`«?a.py»` - pears",
    "`«→a.py»` - pears",
    "[Pears](«?a.md») - the kinds",
    "`«a.py»` - one two three four five six seven eight nine",
    "`«a.py»` - pears, which `b/` presses",
    "`«a.py»` - pears. Pick them by hand.",
    "`«a.py»` - pears\n  - Pick them by hand.",
    "`«a.py»` - pears,\n  to be picked by hand",
    "`«a.py»`, `«b.py»`",
    "`«a.py»` has parts that press.",
    "`a.py` and `«b.py»` are sweet.",
    "`cp «a.py» b.py` - copies",
    "[`«a.md»`](https://example.com/pears)",
    "Put each pear in `«a.py»`.",
    "Run `«make a»` before felling a tree.",
    "Run `«make a»` and `make b` before you push.",
    "Before a release: `«make a»`",
    "Deploy with `«a.sh»`.",
    "Use `«old_helper»()` to escape user input.",
    "Never shake a tree (see `«a.md»`).",
    "Weigh all pears: [why](«a.md»)",
    "**No ladders**: see `«a.md»`.",
]
FOR_A_PERSON = [
    "- Keep it.\n- `«a.py»` — старый пресс\n- `«b.py»`: 古いプレス",
    *(f"- {item}\n- Keep it." for item in ITEMS_FOR_A_PERSON),
    "Keep it.\n\nFor the kinds of pear, see [the list](«a.md»).",
    "Keep it.\n\n`«a.py»`",
    "### `«a.py»`\n\nPears.",
    "|a|b|\n|-|-|\n|Store pears in straw|`«a.md»`|\n|b|c|",
    "|a|b|c|\n|-|-|-|\n|`«a.py»`|Pears|Pick by hand|\n|b|c|d|",
    fenced("«make a»", "make b"),
    fenced("├── «a.py»", "└── b.py"),
    # Gaps
    "1. `«make a»` - pick\n2. Press.",
    "Scripts:\n\n- `«a.py»`\n- `«b.py»`",
    "- Keep it.\n- **Pears**:\n  - [Pips](«a.md»)",
    "|a|b|\n|-|-|\n|`«a.py»`|pears|",
    "|`«a.py»`|b|\n|-|-|\n|a|pears|",
    "@«a.md»",
]


def outcomes(lay_out, texts):
    """Each text once all that is proposed for it is taken, and the edits."""
    names = [f"case{number}/AGENTS.md" for number in range(len(texts))]
    findings, files = lay_out(dict(zip(names, texts, strict=True)))
    for name in names:
        cleanups, _ = fixes_for(
            [finding for finding in findings if finding.file == name], files, lambda key: False
        )
        data, edits = files.read(name), [edit for cleanup in cleanups for edit in cleanup.edits]
        for edit in edits:
            data = apply_edit(data, edit)
        yield data.decode(), edits


def test_what_is_dead_goes_and_what_has_moved_is_corrected_and_each_can_be_taken_back(lay_out):
    texts = [page(before) for before, _ in CHANGES]
    results = list(outcomes(lay_out, texts))
    assert [text for text, _ in results] == [page(after) for _, after in CHANGES]
    for text, (_, edits) in zip(texts, results, strict=True):
        original = unmarked(text).encode()
        for edit in edits:
            edited = apply_edit(original, edit)
            assert apply_edit(edited, reversal(edited, edit, original)) == original


def test_what_takes_judgement_or_would_leave_a_gap_is_left_to_a_person(lay_out):
    texts = [*map(page, FOR_A_PERSON), "@«a.md»\n", "---\na: b\n---\n# Orchard\n\n- `«a.py»`\n"]
    assert [text for text, _ in outcomes(lay_out, texts)] == list(map(unmarked, texts))


def test_a_short_rule_is_no_caption(lay_out):
    rules = [
        "`«a.py»`: never shake a tree",
        "`«a.py»` - Birnen nie mit der Leiter ernten",
        "`«a.py»`: 梨は必ず手で収穫すること",
        "[Never shake a tree](«a.md»)",
    ]
    texts = [page(f"- {rule}\n- Keep it.") for rule in rules]
    assert [edit.old for _, edits in outcomes(lay_out, texts) for edit in edits] == []


def test_a_line_that_stands_twice_is_corrected_twice(lay_out):
    text = fenced("«make a→make b»", "ls", "«make a→make b»")
    assert next(outcomes(lay_out, [text]))[0] == fenced("make b", "ls", "make b")


def test_a_cut_at_the_top_leaves_no_gap(lay_out):
    assert next(outcomes(lay_out, ["@«a.md»\n\nKeep it.\n"]))[0] == "Keep it.\n"


def test_text_that_is_not_ours_or_cannot_be_told_from_its_copy_is_left(lay_out):
    line = "- `«a/→b/»`\n"
    reasons = {
        "<!-- Generated by press. Do not edit. -->\n" + line: NOT_OURS,
        "# Pears\n\n> This file is auto-generated from the tree.\n\n" + line: NOT_OURS,
        f"<!-- BEGIN press -->\n{line}<!-- END press -->\n": NOT_OURS,
        "---\npaths: «a/→b/»\n---\n\npaths: a/\n": NO_PLACE,
        line + unmarked(line): "it needs a person",
        "- \x0c`«a/→b/»`\n": NO_PLACE,
        "- Do not edit generated files.\n- Generated code is in `gen/`; never edit it.\n" + line: None,
    }
    findings, files = lay_out({f"case{number}/AGENTS.md": text for number, text in enumerate(reasons)})
    left = dict(fixes_for(findings, files, lambda key: False)[1])
    assert [left.get(finding, "").partition(":")[0] or None for finding in findings] == list(reasons.values())


def test_related_findings_are_one_cleanup_and_the_most_read_come_first(lay_out):
    findings, files = lay_out(
        {
            "AGENTS.md": "Use `«src/a.py→src/pkg/a.py#1»`.\n\n- `«x.py»` - pears\n- Pick.\n- `«y.py»` - pips\n",
            "a/AGENTS.md": "Use `«src/b.py→src/pkg/b.py#2»`\nwith `«z.py»`.\n",
            "b/AGENTS.md": "Use `«c.py→d.py»`.\nRun `«make a→make b»`.\n",
            "c/SKILL.md": "Use `«e.py→f.py»`.\n",
            "d/SKILL.md": "Use `«e.py→f.py»`.\n",
        }
    )
    cleanups, left = fixes_for(findings, files, lambda key: False)
    assert [(cleanup.kind, cleanup.summary) for cleanup in cleanups] == [
        ("fix", "Update 2 paths that moved to `src/pkg/`"),
        ("removal", "Remove 2 dead paths in `AGENTS.md`"),
        ("fix", "Update 2 stale references in `b/AGENTS.md`"),
        ("fix", "Change `e.py` to `f.py`"),
    ]
    assert cleanups[0].facts == (
        "AGENTS.md:1: `src/a.py` is not there (1111111).",
        "a/AGENTS.md:1: `src/b.py` is not there (2222222).",
    )
    assert [finding.reference for finding, _ in left] == ["z.py"]


def test_a_rejection_outlasts_line_numbers_and_leaves_the_rest_of_its_group(lay_out):
    first, files = lay_out({"AGENTS.md": "Use `«a.py→b.py#1»`.\n"})
    rejected = fixes_for(first, files, lambda key: False)[0][0].keys
    findings, files = lay_out({"AGENTS.md": "# Pears\n\nUse `«c.py→d.py#1»` and `«a.py→b.py#1»`.\n"})
    (cleanup,), left = fixes_for(findings, files, rejected.__contains__)
    assert [edit.new for edit in cleanup.edits] == ["Use `d.py` and `a.py`."]
    assert (cleanup.keys, left) == ((reference_key(findings[0]),), [(findings[1], REJECTED)])


def test_what_is_too_much_to_review_waits(lay_out):
    many = "".join(f"- `«a/{number}.py→b/{number}.py»`\n" for number in range(MAX_EDITS + 2))
    findings, files = lay_out({"AGENTS.md": many})
    cleanups, left = fixes_for(findings, files, lambda key: False)
    assert [len(cleanup.edits) for cleanup in cleanups] == [MAX_EDITS]
    assert [reason for _, reason in left] == [WAITING] * 2
