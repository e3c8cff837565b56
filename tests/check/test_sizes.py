from memorybot.check.sizes import find_oversized
from tests.support.checking import context_of
from tests.support.placing import lay_out, link, places_in, proposed


def text(size):
    return ("x" * 99 + "\n") * (size // 100) + "x" * (size % 100)


def skill(description, name="sow"):
    return f"---\nname: {name}\ndescription: {description}\n---\n\nSow.\n"


def found_in(project, files, budget=0):
    lay_out(project, files)
    return find_oversized(context_of(project), budget)


def facts(found):
    return [(each.file, each.size, each.limit, each.is_hard) for each in found]


def test_the_budget_is_counted_as_for_proposals(bare_project):
    files = {
        "CLAUDE.md": "@docs/beds.md\n",
        "docs/beds.md": text(2000),
        ".claude/rules/all.md": text(400),
        ".claude/rules/shed.md": f"---\npaths: shed/**\n---\n{text(4000)}",
        ".claude/skills/sow/SKILL.md": skill("y" * 200),
    }
    (found,) = found_in(bare_project, files, 100)
    (proposal,), _ = proposed(places_in(bare_project), "Never prune in frost.")
    assert (found.file, found.size, found.is_hard) == ("docs/beds.md", proposal.load.before, False)
    assert 650 < found.size < 660
    assert found_in(bare_project, {}, found.size) == found_in(bare_project, {}, 0) == []


def test_agents_that_load_the_same_text_have_one_problem(bare_project):
    files = {
        "AGENTS.md": text(800),
        "CLAUDE.md": link("AGENTS.md"),
        "GEMINI.md": text(800),
        ".github/copilot-instructions.md": "Be kind.",
    }
    assert [each.size for each in found_in(bare_project, files, 100)] == [202]


def test_codex_stops_in_the_chain_from_the_root_down(bare_project):
    files = {"AGENTS.md": text(30_000), "a/AGENTS.md": text(2768), "b/AGENTS.md": text(2000)}
    assert found_in(bare_project, files) == []
    (found,) = found_in(bare_project, {"a/c/AGENTS.md": "x", "b/AGENTS.override.md": text(3000)})
    assert (found.file, found.size, found.limit, found.is_hard) == ("AGENTS.md", 33_000, 32_768, True)
    assert "`b`" in found.message
    assert "1 other folder" in found.message
    assert found_in(bare_project, {".codex/config.toml": "project_doc_max_bytes = 33_000"}) == []
    (found,) = found_in(bare_project, {".codex/config.toml": "project_doc_max_bytes = 250"})
    assert "line 3." in found.message
    assert found_in(bare_project, {".codex/config.toml": "project_doc_max_bytes = ["})[0].limit == 32_768


def test_claude_code_skips_a_huge_file_and_a_fifth_import(bare_project):
    chain = {f"docs/{n}.md": f"@{n + 1}.md\n" for n in range(1, 7)}
    files = {"CLAUDE.md": "@docs/1.md\n", "shed/CLAUDE.md": text((4 << 20) + 1), **chain}
    huge = ("shed/CLAUDE.md", (4 << 20) + 1, 4 << 20, True)
    assert facts(found_in(bare_project, files)) == [("docs/4.md", 5, 4, True), huge]
    assert facts(found_in(bare_project, {"CLAUDE.md": "@docs/1.md @docs/4.md\n"})) == [huge]


def test_a_skill_is_held_to_the_limits_of_the_agents_that_load_it(bare_project):
    files = {
        ".agents/skills/a/SKILL.md": skill("y" * 1024),
        ".agents/skills/b/SKILL.md": skill("y" * 1025),
        ".agents/skills/c/SKILL.md": skill("Sow.", name="c" * 65),
        ".claude/skills/b": link("../../.agents/skills/b"),
        ".claude/skills/d/SKILL.md": skill("y" * 1025),
        ".claude/skills/e/SKILL.md": skill("y" * 1537),
    }
    assert facts(found_in(bare_project, files)) == [
        (".agents/skills/b/SKILL.md", 1025, 1024, True),
        (".agents/skills/c/SKILL.md", 65, 64, True),
        (".claude/skills/e/SKILL.md", 1537, 1536, True),
        (".claude/skills/d/SKILL.md", 1025, 1024, False),
    ]
