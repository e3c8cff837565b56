from memorybot.instructions.paths import file_kind, glob_matcher


def test_a_glob_of_many_negated_sets_matches():
    globs = glob_matcher(["*" + "[!a]" * 60])
    assert (globs.match_file("b" * 61), globs.match_file("b" * 60 + "a")) == (True, False)


def test_a_glob_of_many_stars_is_matched_without_trying_every_split():
    globs = glob_matcher(["*a" * 30 + "b"])
    assert (globs.match_file("a" * 200 + "b"), globs.match_file("a" * 200)) == (True, False)


def test_a_path_says_what_kind_of_file_it_is():
    kinds = {
        "root": ("agents.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md", ".cursorrules"),
        "nested": ("api/AGENTS.md", "api/.claude/CLAUDE.md"),
        "path_rule": (".claude/rules/CLAUDE.md", "api/.cursor/rules/a.mdc"),
        "skill": ("tools/graft/SKILL.md",),
        "skill_part": (".agents/skills/graft/README.md",),
        "guide": ("docs/README.md", "CONTRIBUTING.rst"),
        "doc": ("docs/my-agents.md",),
        "other": ("notes/a.md", "udev/70-press.rules"),
    }
    assert all(file_kind(path) == kind for kind, paths in kinds.items() for path in paths)
