"""Which file is edited, where in it, and that nothing else changes."""

import itertools

import pytest

from memorybot.instructions.edit import NoPlaceError, apply_edit
from memorybot.instructions.markdown import Document
from memorybot.propose.headings import choose_heading, in_style
from memorybot.records import Edit
from memorybot.review.undo import reversal
from tests.support.placing import RULES, lay_out, link


@pytest.mark.parametrize(
    ("files", "agent", "edited"),
    [
        ({}, "claude", "CLAUDE.md"),
        ({}, "codex", "AGENTS.md"),
        ({"AGENTS.md": RULES}, "claude", "AGENTS.md"),
        ({"CLAUDE.md": RULES}, "codex", "AGENTS.md"),
        ({"claude.md": RULES}, "claude", "claude.md"),
        ({".claude/CLAUDE.md": RULES}, "claude", ".claude/CLAUDE.md"),
        ({"AGENTS.md": RULES, "CLAUDE.md": link("AGENTS.md")}, "claude", "AGENTS.md"),
        ({"CLAUDE.md": RULES, "AGENTS.md": link("./CLAUDE.md")}, "codex", "CLAUDE.md"),
        ({"ai/CLAUDE.md": RULES, ".claude": link("ai")}, "claude", "ai/CLAUDE.md"),
        ({"docs/ai.md": RULES, "CLAUDE.md": link("docs/ai.md")}, "claude", "docs/ai.md"),
        ({"AGENTS.md": RULES, "CLAUDE.md": "@AGENTS.md\n"}, "claude", "AGENTS.md"),
        ({"AGENTS.md": RULES, "CLAUDE.md": "@AGENTS.md\n\n" + RULES}, "claude", "AGENTS.md"),
        ({"AGENTS.md": RULES, ".claude/CLAUDE.md": "@../AGENTS.md\n"}, "claude", "AGENTS.md"),
        ({"AGENTS.md": "See CLAUDE.md.\n", "CLAUDE.md": RULES}, "codex", "CLAUDE.md"),
        ({"AGENTS.md": "Also see CLAUDE.md.\n", "CLAUDE.md": link("AGENTS.md")}, "codex", "AGENTS.md"),
        ({"README.md": RULES, "CLAUDE.md": "See @README.md\n"}, "claude", "CLAUDE.md"),
        ({"AGENTS.md": RULES, "CLAUDE.md": RULES + "- Not `@AGENTS.md`.\n"}, "claude", "CLAUDE.md"),
        ({"AGENTS.md": RULES, "CLAUDE.md": RULES}, "codex", "AGENTS.md"),
        ({"AGENTS.md": RULES, "AGENTS.override.md": RULES}, "codex", "AGENTS.override.md"),
    ],
)
def test_the_file_that_the_repository_really_uses_is_edited(bare_project, files, agent, edited):
    lay_out(bare_project, files)
    getattr(bare_project, agent)().human("never use tabs in YAML").save()
    branch = bare_project.run()["branch"]
    assert bare_project.git("diff", "--name-only", "main", branch) == edited
    assert "- Never use tabs in YAML." in bare_project.git("show", f"{branch}:{edited}")


@pytest.mark.parametrize("target", ["../outside.md", "/etc/hostname", "missing.md", "CLAUDE.md", "build.sh"])
def test_a_symlink_to_anything_else_is_refused(bare_project, target):
    lay_out(bare_project, {"CLAUDE.md": link(target), "build.sh": "true\n"})
    bare_project.say("never use tabs in YAML")
    assert "CLAUDE.md is a symlink" in bare_project.cli("run", code=1).stderr
    assert bare_project.branches() == []


def test_an_uncommitted_instruction_file_is_not_hidden_by_a_new_one(bare_project):
    bare_project.write({"AGENTS.md": RULES})
    bare_project.say("never use tabs in YAML")
    assert "not committed" in bare_project.cli("run").stderr
    bare_project.commit({})
    bare_project.git("merge", "--ff-only", bare_project.run()["branch"])
    text = (bare_project.root / "AGENTS.md").read_text()
    assert text.startswith(RULES) and "tabs in YAML" in text


def add(text, heading="A", rule="New."):
    return apply_edit(text, Edit(file="AGENTS.md", heading=heading, new=rule))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b"## A\n\n- New.\n"),
        (b"# A\n- x\n# B\n", b"# A\n- x\n- New.\n# B\n"),
        (b"# A\r\n\r\n* x\r\n\r\n# B\r\n", b"# A\r\n\r\n* x\r\n* New.\r\n\r\n# B\r\n"),
        (b"\xef\xbb\xbf# A\n- x", b"\xef\xbb\xbf# A\n- x\n- New."),
        (b"# A\n- caf\xe9  \n", b"# A\n- caf\xe9  \n- New.\n"),
        (b"# A\n- x\n  - y\n    z\n\n# B\n", b"# A\n- x\n  - y\n    z\n- New.\n\n# B\n"),
        (b"# A\n-   x\n\n-   y\n", b"# A\n-   x\n\n-   y\n\n-   New.\n"),
        (b"# A\n1. x\n## B\n", b"# A\n1. x\n\n- New.\n\n## B\n"),
        (b"A\n=\n\ntext\n\n---\n\n# B\n", b"A\n=\n\ntext\n\n- New.\n\n---\n\n# B\n"),
        (b"# A\n|a|\n|-|\n|b|\n", b"# A\n|a|\n|-|\n|b|\n\n- New.\n"),
        (b"# A\nSo:\n```\n<!-- x -->\n```\n", b"# A\nSo:\n```\n<!-- x -->\n```\n\n- New.\n"),
        (b"# A\n- x\n\n<!-- y -->\n# B\n", b"# A\n- x\n- New.\n\n<!-- y -->\n# B\n"),
        (b"```\n# A\n```\n", b"```\n# A\n```\n\n## A\n\n- New.\n"),
        (b"---\n# A\n---\n# T\n", b"---\n# A\n---\n# T\n\n## A\n\n- New.\n"),
        (b"# A\n- x\xe2\x80\xa8y\x0cz\n# B\n", b"# A\n- x\xe2\x80\xa8y\x0cz\n- New.\n# B\n"),
        (
            b"<!-- BEGIN tool -->\n# A\n- x\n<!-- END tool -->\n",
            b"<!-- BEGIN tool -->\n# A\n- x\n<!-- END tool -->\n\n## A\n\n- New.\n",
        ),
        ("\ufeff# A\r\n- é\r\n".encode("utf-16-le"), "\ufeff# A\r\n- é\r\n- New.\r\n".encode("utf-16-le")),
    ],
)
def test_a_rule_is_added_in_the_files_style_and_every_other_byte_stays(before, after):
    assert add(before) == after


def test_an_unclosed_fence_is_refused():
    with pytest.raises(NoPlaceError):
        add(b"# A\n```\ncode\n")


def test_any_subset_of_edits_applies_in_any_order():
    original = b"# T\r\n\r\n## A\r\n\r\n- Old.\r\n\r\n## B\r\n\r\ntext"
    edits = [
        Edit(file="f", heading=heading, new=f"Rule {number}.")
        for number, heading in enumerate(["T > A", "T > B", "New", "New"])
    ]
    edits.append(Edit(file="f", heading="T > A", old="Old.", new="Fresh."))
    for chosen in itertools.permutations(edits, 3):
        data = original
        for edit in chosen:
            data = apply_edit(data, edit)
        placed = {
            (passage.heading.split(" > ")[-1], passage.text) for passage in Document(data).passages("f")
        }
        assert placed >= {(edit.heading.split(" > ")[-1], edit.new) for edit in chosen} | {("B", "text")}
        assert data.count(b"## New") <= 1 and data.count(b"\n") == data.count(b"\r\n")


@pytest.mark.parametrize(
    ("rule", "heading"),
    [
        ("Never open PRs against release.", "T > GitHub"),
        ("Never sleep in tests.", "T > Testing"),
        ("Write dates in ISO format.", "T > Notes"),
    ],
)
def test_the_heading_fits_the_rule(rule, heading):
    text = b"# T\n## Mirrors: use the vendor site or GitHub\n## GitHub\n## Releases\n## Testing\n## Notes\n"
    assert choose_heading(rule, Document(text)) == heading


def test_a_list_without_full_stops_gets_none():
    assert in_style("Be brief.", Document(b"# A\n- one\n- two\n"), "A") == "Be brief"


@pytest.mark.parametrize(
    "section", [b"## Testing\nNever do any of these:\n- sleep\n", b"## Don'ts\n- sleep\n"]
)
def test_a_rule_does_not_join_a_list_that_would_change_its_meaning(section):
    assert choose_heading("Always seed tests.", Document(section)) == "Conventions"


def test_a_rule_is_not_folded_away():
    before = b"# A\n<details>\n\n- x\n\n</details>\n"
    assert add(before) == before + b"\n- New.\n"


def test_a_git_ignored_file_is_never_overwritten_by_the_merge(bare_project):
    bare_project.commit({".gitignore": "CLAUDE.md\n", "CLAUDE.md": "my own notes\n"})
    bare_project.say("never use tabs in YAML")
    assert "@AGENTS.md" in bare_project.cli("run").stderr
    bare_project.git("merge", *bare_project.branches())
    assert (bare_project.root / "CLAUDE.md").read_text() == "my own notes\n"


def test_a_file_committed_after_the_run_is_not_hidden_by_the_branch(bare_project):
    bare_project.say("never use tabs in YAML")
    bare_project.run()
    bare_project.commit({"AGENTS.md": RULES})
    assert bare_project.git("diff", "--name-only", "main", bare_project.run()["branch"]) == "AGENTS.md"


@pytest.mark.parametrize("heading", ["Rules > Git", "Rules > Style", "Conventions"])
@pytest.mark.parametrize(
    "before",
    [
        b"# Rules\n\n## Git\n\n- Rebase.\n\n## Style\n\nBe brief.\n",
        b"\xef\xbb\xbf# Rules\r\n\r\n## Git\r\n\r\n* One.\r\n\r\n* Two.\r\n\r\n## Style\r\n\r\n- Be brief.",
        "# Rules\n\n## Git\n\nCaf\u00e9.\n\n## Style\n\n- Be brief.\n".encode("utf-16"),
    ],
)
def test_removing_a_rule_restores_every_byte(before, heading):
    added = apply_edit(before, Edit(file="AGENTS.md", heading=heading, new="Never guess."))
    (passage,) = (
        passage for passage in Document(added).passages("AGENTS.md") if passage.text == "Never guess."
    )
    assert (
        apply_edit(added, Edit(file="AGENTS.md", heading=passage.heading, old=passage.text, new="")) == before
    )


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        ("## Key Conventions\n- Be brief.\n## Other\n", "T > Key Conventions"),
        ("## Notes\n## Coding standards & best practices\n", "T > Coding standards & best practices"),
        ("## Naming conventions\n- Be brief.\n## Other\n", "Conventions"),
        ("## Billing\n### Rules\n- Be brief.\n", "Conventions"),
        ("## Billing\n### Docs\n- Be brief.\n", "Conventions"),
        ("## Development\n### Docs\n- Be brief.\n", "T > Development > Docs"),
        ("## Docs\n- Site: https://example.com\n- [Wiki](wiki.md)\n## Other\n", "Conventions"),
        ("## Docs\n- `docs/a.md` - the API\n- **docs/b/**: guides\n## Other\n", "Conventions"),
        ("## Docs\n- `docs/a.md` is generated.\n## Other\n", "T > Docs"),
        ("## Docs\nOn Windows:\n- Use the shell.\n## Other\n", "Conventions"),
        ("## Conventions (T-specific)\n## Other\n", "T > Conventions (T-specific)"),
        ("## Examples\n### Docs\n- Be brief.\n", "Conventions"),
        ("<!-- tool v2 -->\n## Docs\n- Be brief.\n<!-- /tool -->\n## Other\n", "Conventions"),
    ],
)
def test_a_rule_stands_only_among_rules_that_reach_as_far(text, heading):
    assert choose_heading("Spell-check the docs.", Document(f"# T\n{text}".encode())) == heading


@pytest.mark.parametrize("before", [b"# A\n- [One](1.md)\n- [Two](2.md)\n", b"# A\nNever:\n- guess\n"])
def test_a_list_of_something_else_is_not_continued(before):
    assert add(before) == before + b"\nNew.\n"


def edit(**fields):
    return Edit(**{"file": "f.md", "heading": "A", "new": ""} | fields)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        ("# A\n- é\n  b\n- c\n", edit(old="é b", new="d"), "# A\n- d\n- c\n"),
        ("# A\n> 1. a\n>    b", edit(old="a b", new="d"), "# A\n> 1. d"),
        ("# A\n- c\n- a\n  b\n", edit(old="a b"), "# A\n- c\n"),
        ("# A\n- a\n- b\n- a\n# B\n- a\n", edit(old="- a", verbatim=True), "# A\n- a\n- b\n# B\n- a\n"),
        ("# A\n\n|a|\n|-|\n\n# B", edit(old="|a|\n|-|", new="See é.", verbatim=True), "# A\n\nSee é.\n\n# B"),
        ("# A\n\na\n\n# B", edit(new="```\nb\n```", verbatim=True), "# A\n\na\n\n```\nb\n```\n\n# B"),
    ],
)
def test_several_lines_change_and_change_back_in_the_files_own_form(before, change, after, newline, codec):
    before, after = (text.replace("\n", newline).encode(codec) for text in (before, after))
    assert apply_edit(before, change) == after
    assert apply_edit(after, reversal(after, change, before)) == before
    assert reversal(before, change, before) is None


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"# A\n- a\r\n- b\n", "- a", "- c", b"# A\n- c\r\n- b\n"),
        (b"# A\n- a\r- b\n\nc\n", "- b", "", b"# A\n- a\r\r\nc\n"),
        (b"# A\na\n\n\nb", "b", "", b"# A\na"),
        (b"# A\n\x0c\nb\n", "b", "", b"# A\n\x0c\n"),
        (b"# A\n- a\n```\n```\nb\n", "```\n```", "", b"# A\n- a\n\nb\n"),
        (b"# A\na\n- b\n---\n", "- b", "", b"# A\na\n\n---\n"),
        (b"# A\n- a\n- b\n", "- b", "See c.", b"# A\n- a\n\nSee c.\n"),
    ],
)
def test_the_lines_around_a_change_keep_their_endings_and_stay_apart(before, old, new, after):
    assert apply_edit(before, edit(old=old, new=new, verbatim=True)) == after


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (b"# A\n- a b\n", edit(old="- a", verbatim=True)),
        (b"---\nname: a\n---\n", edit(heading="", old="name: a", new="hooks: b", verbatim=True)),
        (b"# A\n<!-- begin -->\n- a\n<!-- end -->\n", edit(old="- a", verbatim=True)),
        (b"# A\n- a\n  - b\n", edit(old="a")),
        (b"# A\n- a\n  - b\n", edit(old="- a", verbatim=True)),
        ("a\n\n\u6728\n".encode("utf-16-le"), edit(heading="", old="a", verbatim=True)),
        (b"# Mine\n", edit(new="New.", template="# A\n\nNew.\n")),
        (b"# Mine\n", edit(new="a\nb", template="# A\n\na\nb\n", verbatim=True)),
    ],
)
def test_an_edit_that_would_harm_the_file_is_refused(before, change):
    with pytest.raises(NoPlaceError):
        apply_edit(before, change)


@pytest.mark.parametrize(
    "change",
    [
        edit(new="New.", template="---\nname: a\n---\n\n# A\n\nNew.\n\n1. Go.\n"),
        edit(new="a\n\nb", template="# A\n\na\n\nb\n", verbatim=True),
        edit(new="New.", template="---\npaths: a\n---\n\n# A\n"),
    ],
)
def test_taking_back_a_new_file_deletes_it_unless_someone_has_added_to_it(change):
    made = apply_edit(b"", change)
    assert apply_edit(made, reversal(made, change, None)) == b""
    reverse = reversal(made + b"\nMine.\n", change, None)
    assert reverse is None or b"Mine." in apply_edit(made + b"\nMine.\n", reverse)
    assert reversal(b"", change, None) is None
