import pytest

from memorybot.check.repeats import find_repeats
from tests.support.checking import context_of
from tests.support.placing import lay_out, link

RULE = "- Never water the seedlings at noon.\n"
TWICE = [
    "- Use rakes.\n- Be kind.\n- Always use rakes.",
    "- Never water the seedlings at noon.\n- Be kind.\n- **never** water the Seedlings at noon",
    "- Do not edit the harvest logs by hand.\n- IMPORTANT: Never modify harvest logs by hand, because they sync.",
    "- Run `make sow` before you push.\n- Before you push, always run make sow.",
    "## Git\n\nBe brief. Never commit the barn key.\n\n## Security\n\n- Never commit\n  the barn key!",
    "## Conventions\n\n- Weights are stored in grams.\n\n## Scales\n\n- Weights are stored in grams.",
    "1. Never graft in late autumn.\n2. Be kind.\n3. Never graft in late autumn.",
    "- 提交之前必须运行全部测试。\n- 提交之前**必须**运行全部测试",
]
ONCE = [
    "- Pears bruise. Use crates.\n- Plums leak. Use crates.",
    "- Ripe pears.\n- Ripe pears.\n- Use rakes.\n- Never use rakes.",
    "## Pears\n\n- Never store the fruit wet.\n\n## Plums\n\n- Never store the fruit wet.",
    "# Pears and plums\n\n## Pears\n\nKeep the crates dry.\n\n## Plums\n\nKeep the crates dry.",
    "For pears:\n\n- Keep the crates dry.\n\nFor plums:\n\n- Keep the crates dry.",
    "**Pears** (`pear.go`)\n- Crates hold ten kilos.\n\n**Plums** (`plum.go`)\n- Crates hold ten kilos.",
    "- Pears\n  - Keep the crates dry.\n- Plums\n  - Keep the crates dry.",
    "- Pears ripen late. Never store them wet.\n- Plums ripen early. Never store them wet.",
    "- Always prune in early spring.\n- Never prune in early spring.",
    "- Prune the vines in spring.\n\nNever do these:\n\n- Prune the vines in spring.",
    "- Prefer rakes over leaf blowers.\n- Prefer leaf blowers over rakes.",
    "- Run the pump before the filter.\n- Run the pump after the filter.",
    "- Keep rows 80 cm apart.\n- Keep rows 90 cm apart.",
    "- Run `make sow` before you push.\n- Run `make sow-all` before you push.",
    "- Never push to the main branch.\n- Never force push to the main branch.",
    "1. Rinse the press with water.\n2. Squeeze.\n3. Rinse the press with water.",
    "| a |\n|---|\n| Keep the crates dry today |\n| Keep the crates dry today |",
    "```\nKeep the crates dry today\n\nKeep the crates dry today\n```",
    "**Output of the press**\n\n- See above.\n\n**Output of the press**\n\n- See above.",
    f"{RULE}\n<!-- BEGIN tool -->\n\n{RULE}\n<!-- END tool -->",
]


def repeats_in(project, files):
    lay_out(project, files)
    return find_repeats(context_of(project))


def test_one_rule_twice_is_told_from_two_rules(bare_project):
    files = {f"bed{number}/AGENTS.md": text for number, text in enumerate([*TWICE, *ONCE])}
    assert [files[repeat.file] for repeat in repeats_in(bare_project, files)] == TWICE


def test_a_repeat_has_the_lines_of_both_sentences(bare_project):
    text = "# Rules\r\n\r\nBe brief.\r\nNever prune in frost. Be kind.\r\n\r\n- Don't prune in frost.\r\n"
    (repeat,) = repeats_in(bare_project, {"AGENTS.md": text})
    assert (repeat.line, repeat.first_line, repeat.text) == (6, 4, "Don't prune in frost.")


ALWAYS = f"---\nalwaysApply: true\n---\n{RULE}"
SKILL = f"---\nname: a\ndescription: b\n---\n{RULE}"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"CLAUDE.md": f"@AGENTS.md\n\n{RULE}", "AGENTS.md": RULE}, [("CLAUDE.md", "AGENTS.md")]),
        (
            {"AGENTS.md": RULE, "CLAUDE.md": link("AGENTS.md"), "shed/AGENTS.md": RULE},
            [("shed/AGENTS.md", "AGENTS.md")],
        ),
        (
            {".cursor/rules/a.mdc": ALWAYS, ".cursor/rules/general.mdc": ALWAYS, "CLAUDE.md": RULE},
            [(".cursor/rules/general.mdc", ".cursor/rules/a.mdc")],
        ),
        (dict.fromkeys(("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"), RULE), []),
        ({"AGENTS.md": f"## Pears\n\n{RULE}", "plums/AGENTS.md": RULE, "figs/AGENTS.md": RULE}, []),
        ({"CLAUDE.md": RULE, ".claude/skills/a/SKILL.md": SKILL, ".claude/skills/b/SKILL.md": SKILL}, []),
        (dict.fromkeys(("AGENTS.md", "shed/AGENTS.md"), "- Start the tests with `make test`.\n"), []),
    ],
)
def test_only_text_that_one_agent_loads_together_repeats(bare_project, files, expected):
    assert [(repeat.file, repeat.first_file) for repeat in repeats_in(bare_project, files)] == expected


def test_a_copied_file_is_one_repeat(bare_project):
    text = "".join(f"## Bed {number}\n\n- Water bed {number} every morning.\n\n" for number in range(9))
    (repeat,) = repeats_in(bare_project, {"CLAUDE.md": f"@AGENTS.md\n\n{text}", "AGENTS.md": text})
    assert "8 later lines" in repeat.message
