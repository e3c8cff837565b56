from memorybot.check.sizes import find_oversized
from tests.support.checking import context_of
from tests.support.placing import lay_out, link, places_in, proposed


def text(size):
    return ("x" * 99 + "\n") * (size // 100) + "x" * (size % 100)


def skill(description, name="sow"):
    return f"---\nname: {name}\ndescription: {description}\n---\n\nSow.\n"


def oversized_in(project, files, budget=0):
    lay_out(project, files)
    return find_oversized(context_of(project), budget)


def facts(sizes):
    return [(size.file, size.size, size.limit, size.is_hard) for size in sizes]


def test_the_budget_is_counted_as_for_proposals(bare_project):
    files = {
        "CLAUDE.md": "@docs/beds.md\n",
        "docs/beds.md": text(2000),
        ".claude/rules/all.md": text(400),
        ".claude/rules/shed.md": f"---\npaths: shed/**\n---\n{text(4000)}",
        ".claude/skills/sow/SKILL.md": skill("y" * 200),
    }
    (size,) = oversized_in(bare_project, files, 100)
    (proposal,), _ = proposed(places_in(bare_project), "Never prune in frost.")
    assert (size.file, size.size, size.is_hard) == ("docs/beds.md", proposal.load.before, False)
    assert 650 < size.size < 660
    assert oversized_in(bare_project, {}, size.size) == oversized_in(bare_project, {}, 0) == []


def test_agents_that_load_the_same_text_have_one_problem(bare_project):
    files = {
        "AGENTS.md": text(800),
        "CLAUDE.md": link("AGENTS.md"),
        "GEMINI.md": text(800),
        ".github/copilot-instructions.md": "Be kind.",
    }
    assert [size.size for size in oversized_in(bare_project, files, 100)] == [202]


def test_codex_stops_in_the_chain_from_the_root_down(bare_project):
    files = {"AGENTS.md": text(30_000), "a/AGENTS.md": text(2768), "b/AGENTS.md": text(2000)}
    assert oversized_in(bare_project, files) == []
    (size,) = oversized_in(bare_project, {"a/c/AGENTS.md": "x", "b/AGENTS.override.md": text(3000)})
    assert (size.file, size.size, size.limit, size.is_hard) == ("AGENTS.md", 33_000, 32_768, True)
    assert "`b`" in size.message
    assert "1 other folder" in size.message
    assert oversized_in(bare_project, {".codex/config.toml": "project_doc_max_bytes = 33_000"}) == []
    (size,) = oversized_in(bare_project, {".codex/config.toml": "project_doc_max_bytes = 250"})
    assert "line 3." in size.message
    assert oversized_in(bare_project, {".codex/config.toml": "project_doc_max_bytes = ["})[0].limit == 32_768


def test_claude_code_skips_a_huge_file_and_a_fifth_import(bare_project):
    chain = {f"docs/{number}.md": f"@{number + 1}.md\n" for number in range(1, 7)}
    files = {"CLAUDE.md": "@docs/1.md\n", "shed/CLAUDE.md": text((4 << 20) + 1), **chain}
    huge = ("shed/CLAUDE.md", (4 << 20) + 1, 4 << 20, True)
    assert facts(oversized_in(bare_project, files)) == [("docs/4.md", 5, 4, True), huge]
    assert facts(oversized_in(bare_project, {"CLAUDE.md": "@docs/1.md @docs/4.md\n"})) == [huge]


def test_a_skill_is_held_to_the_limits_of_the_agents_that_load_it(bare_project):
    files = {
        ".agents/skills/a/SKILL.md": skill("y" * 1024),
        ".agents/skills/b/SKILL.md": skill("y" * 1025),
        ".agents/skills/c/SKILL.md": skill("Sow.", name="c" * 65),
        ".claude/skills/b": link("../../.agents/skills/b"),
        ".claude/skills/d/SKILL.md": skill("y" * 1025),
        ".claude/skills/e/SKILL.md": skill("y" * 1537),
    }
    assert facts(oversized_in(bare_project, files)) == [
        (".agents/skills/b/SKILL.md", 1025, 1024, True),
        (".agents/skills/c/SKILL.md", 65, 64, True),
        (".claude/skills/e/SKILL.md", 1537, 1536, True),
        (".claude/skills/d/SKILL.md", 1025, 1024, False),
    ]
