"""`memorybot check` as a person, a CI job and a hook run it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.support.hooks import try_git
from tests.support.managers import TOOLS
from tests.support.project import Project, cli, git

SOURCES = {f"src/{name}.py": f"def {name}_trees():\n    return 1\n" for name in ("prune", "graft", "water")}
PRUNE = "- Pruning lives in `src/prune.py`.\n"
GRAFT = "- Grafting lives in `src/graft.py`.\n"
WATER = "- Watering lives in `src/water.py`.\n"
MARK = "<!-- memorybot-ignore -->"


@pytest.fixture
def orchard(tmp_path, home):
    """Its last commit has made line 3 stale."""
    project = Project(tmp_path / "orchard", home)
    project.commit(SOURCES | {"src/sow.py": "", "AGENTS.md": f"# Orchard\n\n{PRUNE}{GRAFT}{WATER}"})
    project.git("rm", "-q", "src/prune.py")
    project.git("commit", "-qm", "Stop pruning")
    return project


def backdate(project, files):
    """Commit lines while `src/prune.py` is there, and delete it again."""
    project.commit(files | {"src/prune.py": SOURCES["src/prune.py"]})
    project.git("rm", "-q", "src/prune.py")
    project.commit({})


def report(folder, *arguments, code=1):
    return json.loads(cli("-C", folder, "check", "--json", *arguments, code=code).stdout)


def stale(folder, *arguments, code=1):
    return [
        (finding["file"], finding["line"]) for finding in report(folder, *arguments, code=code)["findings"]
    ]


def written(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_each_format_gives_the_place_the_fix_and_the_commit_and_nothing_is_written(orchard, monkeypatch):
    removal = orchard.git("rev-parse", "HEAD")
    orchard.git("mv", "src/graft.py", "src/splice.py")
    move = orchard.commit({}, "Call it splicing")
    headline = f"{move[:7]} ({orchard.git('log', '-1', '--format=%cs')}) Call it splicing"
    (orchard.root / "src/water.py").touch()  # `git status` would now refresh the index.
    before = written(orchard.root)

    gone, moved = report(orchard.root)["findings"]
    assert set(gone) == {"file", "line", "reference", "fix", "kind", "problem", "commit", "message"}
    assert (gone["file"], gone["line"], gone["fix"], gone["commit"]) == ("AGENTS.md", 3, None, removal)
    assert (moved["reference"], moved["fix"], moved["commit"]) == ("src/graft.py", "src/splice.py", move)

    assert orchard.cli("check", code=1).stdout.startswith(f"{orchard.root}/AGENTS.md:3: ")
    monkeypatch.chdir(orchard.root / "src")
    text = cli("check", code=1).stdout
    assert (
        f"../AGENTS.md:4: {moved['message']}\n  Fix: write `src/splice.py`\n  Broken by {headline}\n" in text
    )
    assert text.splitlines()[-1].startswith("2 stale references in 1 file.")

    annotation = cli("check", "--format", "github", code=1).stdout.splitlines()[1]
    assert annotation.startswith("::error file=AGENTS.md,line=4,title=Stale reference::AGENTS.md:4: ")
    assert annotation.endswith(f"%0ABroken by {headline}")
    assert written(orchard.root) == before
    cli("check", "--json", "--format", "github", code=2)


def test_it_starts_without_the_heavy_libraries(orchard):
    command = [sys.executable, "-X", "importtime", "-m", "memorybot", "check"]
    done = subprocess.run(command, cwd=orchard.root, capture_output=True, text=True, check=False)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "markdown_it" in imported) == (1, True)
    assert not imported & {"rich", "litellm", "github", "requests", "numpy", "jinja2", "sqlite3"}


def test_before_the_first_commit_a_clean_run_says_what_it_checked(tmp_path, home):
    project = Project(tmp_path / "seedling", home)
    assert project.cli("check").stdout.startswith("Nothing to check")
    project.write(SOURCES | {"CLAUDE.md": PRUNE})
    assert project.cli("check", "--base", "HEAD").stdout == "No stale references in CLAUDE.md.\n"
    assert project.json("check", "--tracked")["checked"] == []


def test_a_worktree_and_a_sparse_checkout_are_checked_whole(orchard, tmp_path):
    settings = 'check_ignore = ["old/"]\n'
    backdate(orchard, {"web/AGENTS.md": PRUNE, "old/AGENTS.md": PRUNE, ".memorybot.toml": settings})
    orchard.git("worktree", "add", "-q", str(tmp_path / "side"))
    git(tmp_path / "side", "sparse-checkout", "set", "--no-cone", "/AGENTS.md")
    assert stale(tmp_path / "side") == [("AGENTS.md", 3), ("web/AGENTS.md", 1)]


def test_no_text_of_the_repository_becomes_a_workflow_command(orchard):
    folders = [" ::add-mask::a", "c,line=9%0A", "##[add-mask]d"]
    files = {f"{folder}/AGENTS.md": GRAFT for folder in folders} | {"b\n::add-mask::b.md": GRAFT}
    (orchard.root / "CLAUDE.md").symlink_to("b\n::add-mask::b.md")
    orchard.commit(files)
    orchard.git("rm", "-q", "src/graft.py")
    orchard.commit({}, "Tidy ##[add-mask]e \r::add-mask::f \x1b[2J 100%0A")

    def commands(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "memorybot", "check", *arguments],
            cwd=orchard.root,
            capture_output=True,
            text=True,
            check=False,
        )
        output = done.stdout + done.stderr
        assert (done.returncode, "add-mask" in output) == (1, True)
        assert "##[" not in output and "\x1b" not in output
        return [line for line in map(str.strip, output.split("\n")) if line.startswith("::")]

    assert commands() == commands("--json") == []
    assert {finding["file"] for finding in report(orchard.root)["findings"]} == {"AGENTS.md", *files}
    form = r"::(error|warning) file=([^,:]+),line=\d,title=[\w ]+::.*"
    parsed = [re.fullmatch(form, line).groups() for line in commands("--format", "github")]
    places = [unquote(file) for level, file in parsed if level == "error"]
    assert (len(places), "c,line=9%0A/AGENTS.md" in places) == (6, True)
    orchard.write({".memorybot.toml": '"a\\n::add-mask::b ##[add-mask]c" = 1'})
    assert commands() == []


SILENCED = f"""\
# Orchard

Pruning lives in `src/prune.py`. {MARK}
Pruning is tested through `src/prune.py`. HEARD

{MARK}

The shears live in `src/prune.py`.
The saw lives in `src/prune.py`. HEARD

{MARK}
- Spring work lives in `src/prune.py`.
  - Summer work lives in `src/prune.py`.
- Autumn work lives in `src/prune.py`.

## Tools

- The ladder lives in `src/prune.py`. HEARD
{MARK}
- The rope lives in `src/prune.py`.
- The knife lives in `src/prune.py`. HEARD
  <!--memorybot-ignore-->
- The hook lives in `src/prune.py`.

{MARK}
| Job | File |
|---|---|
| Cutting | `src/prune.py` |

| Job | File |
|---|---|
| Thinning | `src/prune.py` {MARK} |
| Tying | `src/prune.py` <!-- memorybot-ignore: on the spring branch --> |
| Lopping | `src/prune.py` <!-- memorybot-ignored --> HEARD |
| Topping | `src/prune.py` HEARD |

{MARK}
```sh
cd .
python src/prune.py
```

The comment `{MARK}` is handled in `src/prune.py`. HEARD

```md
<!-- memorybot-ignore-file -->
```
"""


def test_comments_silence_a_line_a_block_or_a_file(orchard):
    whole = f"{PRUNE}\n<!-- memorybot-ignore-file -->\n"
    backdate(orchard, {"AGENTS.md": SILENCED.replace("\n", "\r\n"), "web/AGENTS.md": whole})
    heard = [number for number, line in enumerate(SILENCED.split("\n"), 1) if "HEARD" in line]
    assert stale(orchard.root) == [("AGENTS.md", number) for number in heard]


def test_the_setting_silences_files_and_references(orchard):
    backdate(orchard, {"old/AGENTS.md": PRUNE, "old/kept/AGENTS.md": GRAFT})
    orchard.git("rm", "-q", "src/graft.py")
    for patterns, left in {
        '"old/**", "!old/kept/**"': [("AGENTS.md", 3), ("AGENTS.md", 4), ("old/kept/AGENTS.md", 1)],
        '"src/graft.py", "/AGENTS.md"': [("old/AGENTS.md", 1)],
        '"src/*.py", "no glob\\\\"': [],
    }.items():
        orchard.write({".memorybot.toml": f"check_ignore = [{patterns}]"})
        assert stale(orchard.root, code=int(bool(left))) == left
    orchard.write({".memorybot.toml": 'check_ignore = "old/**"'})
    assert "Give a list of globs" in orchard.cli("check", code=1).stderr


def test_base_reports_only_what_the_branch_broke(orchard):
    orchard.git("switch", "-qc", "work")
    orchard.git("switch", "-q", "main")
    orchard.reword(PRUNE, "")  # The merge base counts, and not where main has gone since.
    orchard.git("switch", "-q", "work")
    assert "(1 older, shown without --base)" in orchard.cli("check", "--base", "main").stdout

    reworded = "- All pruning now lives in `src/prune.py`.\n"
    orchard.git("rm", "-q", "AGENTS.md")
    orchard.write({"CLAUDE.md": f"{WATER}{GRAFT}{reworded}"})
    assert stale(orchard.root, "--base", "main", code=0) == []

    orchard.git("rm", "-q", "src/graft.py")
    orchard.commit({"CLAUDE.md": f"- `src/prune.py` comes first.\n{WATER}{GRAFT}{reworded}"})
    assert stale(orchard.root, "--base", "main") == [("CLAUDE.md", 1), ("CLAUDE.md", 3)]
    assert "names no commit" in orchard.cli("check", "--base", "--all", code=1).stderr
    assert "--base is empty" in orchard.cli("check", "--base", "", code=2).stderr
    orchard.git("switch", "-q", "--orphan", "apart")
    assert "no commit in common" in orchard.cli("check", "--base", "main", code=1).stderr


def test_a_line_mended_in_one_file_excuses_none_in_another(orchard):
    orchard.commit({"web/AGENTS.md": WATER})
    orchard.write({"AGENTS.md": GRAFT, "web/AGENTS.md": "- `src/prune.py` comes first.\n"})
    assert stale(orchard.root, "--base", "HEAD") == [("web/AGENTS.md", 1)]


def test_a_merge_in_conflict_is_not_blamed_for_what_it_brings(orchard):
    orchard.git("switch", "-qc", "work")
    orchard.commit({"notes.txt": "ours"})
    orchard.git("switch", "-q", "main")
    orchard.git("rm", "-q", "src/graft.py")
    orchard.commit({"notes.txt": "theirs"})
    orchard.git("switch", "-q", "work")
    assert "CONFLICT" in try_git(orchard.root, "merge", "main").stdout
    orchard.git("rm", "-q", "src/water.py")
    assert len(stale(orchard.root)) == 3
    assert (
        stale(orchard.root, "--base", "HEAD") == stale(orchard.root, "--base", "main") == [("AGENTS.md", 5)]
    )


def test_repeats_and_sizes_are_listed_apart_and_never_fail(orchard):
    rule = "- Always disinfect the shears between two trees of the same row.\n"
    orchard.commit({"AGENTS.md": rule, ".memorybot.toml": "token_budget = 25"})
    orchard.commit({"AGENTS.md": f"{rule}{GRAFT}{rule}"})
    for base, number in (("HEAD~", 1), ("HEAD", 0)):
        result = orchard.json("check", "--base", base)
        assert (len(result["duplicates"]), len(result["oversized"])) == (number, number)
    assert re.search(r"Stated twice:\n.*AGENTS.md:3: .*\n\nToo large:\n", orchard.cli("check").stdout)
    assert orchard.cli("check", "--format", "github").stdout.count("::warning file=AGENTS.md") == 2
    orchard.write({"AGENTS.md": f"{rule}{GRAFT}{rule}\n<!-- memorybot-ignore-file -->\n"})
    assert orchard.cli("check").stdout == "Not checked: AGENTS.md.\n"


@pytest.mark.parametrize(
    "files",
    [
        {"AGENTS.md": PRUNE + "Water the trees.\n" * 300_000},
        {"AGENTS.md": f"{PRUNE}\n<!-- memorybot-ignore-file -->\n"},
        {".memorybot.toml": 'check_ignore = ["/AGENTS.md"]'},
    ],
    ids=["too large", "comment", "setting"],
)
def test_a_file_that_was_not_checked_is_not_called_clean(orchard, files):
    orchard.write(files)
    assert "No stale references" not in orchard.cli("check").stdout
    orchard.write({"GEMINI.md": WATER})
    clean, _, rest = orchard.cli("check").stdout.splitlines()[-1].partition("Not checked")
    assert (clean, "AGENTS.md" in rest) == ("No stale references in GEMINI.md. ", True)


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--filter=tree:0"])
def test_a_clone_without_the_history_is_not_called_clean(orchard, option):
    orchard.commit({"AGENTS.md": "Call `graft_trees()`.\n"})
    orchard.commit({"src/graft.py": ""})
    said = orchard.clone("clone", option).cli("check").stdout
    assert "No stale references" not in said
    assert "history" in said.splitlines()[-1]


def test_base_head_reports_what_is_deleted_or_moved_and_not_yet_committed(orchard):
    (orchard.root / "src/water.py").unlink()
    orchard.git("mv", "src/graft.py", "src/splice.py")
    for options in ((), ("--tracked",)):
        findings = report(orchard.root, "--base", "HEAD", *options)["findings"]
        assert [(finding["line"], finding["fix"], finding["commit"]) for finding in findings] == [
            (4, "src/splice.py", None),
            (5, None, None),
        ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_line_keeps_its_date_when_its_file_is_saved_on_windows(orchard, encoding):
    orchard.write({"AGENTS.md": f"{PRUNE}- Poires et pêches.\n".replace("\n", "\r\n").encode(encoding)})
    assert stale(orchard.root) == [("AGENTS.md", 1)]
    orchard.commit({})
    assert (stale(orchard.root), report(orchard.root)["unchecked"]) == ([("AGENTS.md", 1)], [])


def test_a_file_in_a_code_page_is_checked_with_a_warning(orchard):
    orchard.commit({"AGENTS.md": f"{PRUNE}- Poires et pêches.\n".encode("cp1252")})
    assert "not UTF-8 at line 2" in report(orchard.root)["unchecked"][0]


def test_a_shallow_clone_says_what_it_misses_and_its_remedy_works(orchard):
    orchard.git("switch", "-qc", "work")
    orchard.git("rm", "-q", "src/graft.py")
    orchard.commit({})
    shallow = orchard.clone("shallow", "--depth=1").root
    (shallow / "AGENTS.md").write_text(WATER)
    (sentence,) = report(shallow, code=0)["unchecked"]
    assert all(remedy in sentence for remedy in ("--unshallow", "fetch-depth: 0"))
    git(shallow, "restore", "AGENTS.md")

    remedy = re.search("`(git fetch .*?)`", cli("-C", shallow, "check", "--base", "main", code=1).stderr)[1]
    git(shallow, "fetch", "-q", "--depth=1", "origin", "main:trunk")
    assert "lacks the commit where" in cli("-C", shallow, "check", "--base", "trunk", code=1).stderr
    subprocess.run(remedy, shell=True, cwd=shallow, check=True, capture_output=True)
    result = report(shallow, "--base", "main")
    assert ([finding["line"] for finding in result["findings"]], result["unchecked"]) == ([4], [])


def test_a_partial_clone_fetches_nothing_and_says_what_it_lacks(orchard):
    link = "- See [the grafts](src/grafts.md).\n"
    orchard.commit({"AGENTS.md": f"{PRUNE}{link}", "web/AGENTS.md": WATER, "api/AGENTS.md": PRUNE})
    blobless = orchard.clone("blobless", "--filter=blob:none", "--sparse").root
    treeless = orchard.clone("treeless", "--filter=tree:0").root
    before = written(blobless) | written(treeless)
    said = "\n".join(report(blobless, "--base", "HEAD~")["unchecked"])
    for part in (
        "`api/AGENTS.md` was not",
        "`web/AGENTS.md` was not",
        "at the merge base",
        "files' contents",
    ):
        assert part in said
    (treeless / "src/water.py").rename(treeless / "water.txt")
    assert "lacks old trees" in report(treeless)["unchecked"][0]
    assert "lacks the files of the merge base" in cli("-C", treeless, "check", "--base=HEAD~", code=1).stderr
    after = written(blobless) | written(treeless)
    assert {path for path in after if after[path] != before.get(path) and ".git" in path.parts} == set()


def test_the_pre_commit_hook_stops_only_the_commit_that_breaks_a_reference(tmp_path, home, monkeypatch):
    source, ours = Project(tmp_path / "source", home), Path(__file__).parents[2]
    shutil.copytree(ours / "hooks", source.root / "hooks")
    revision = source.commit({".pre-commit-hooks.yaml": (ours / ".pre-commit-hooks.yaml").read_text()})
    project = Project(tmp_path / "orchard", home)
    config = f"repos: [{{repo: {source.root}, rev: '{revision}', hooks: [{{id: memorybot-check}}]}}]"
    project.write(SOURCES | {"AGENTS.md": PRUNE, ".pre-commit-config.yaml": config})
    subprocess.run([TOOLS / "pre-commit", "install"], cwd=project.root, check=True, capture_output=True)

    def script():
        done = subprocess.run([ours / "hooks/pre-commit-check"], cwd=project.root, capture_output=True)
        return done.returncode, (done.stdout + done.stderr).decode()

    assert script() == (0, "Nothing was checked: memorybot is not on PATH.\n")
    monkeypatch.setenv("PATH", str(TOOLS), prepend=":")
    project.commit({})
    (project.root / "src/prune.py").unlink()
    stopped = try_git(project.root, "commit", "-am", "Stop pruning")
    assert (stopped.returncode, "AGENTS.md:1: " in stopped.stderr) == (1, True)
    with monkeypatch.context() as off:
        off.setenv("MEMORYBOT", "0")
        assert script() == (0, "")
    project.git("commit", "--no-verify", "-am", "Stop pruning")

    project.write({"draft/AGENTS.md": "- `src/prune.py` comes first.\n"})
    assert "1 older" in try_git(project.root, "commit", "--allow-empty", "-m", "Other work").stderr
    assert project.git("log", "-1", "--format=%s") == "Other work"
    project.write({".memorybot.toml": "not TOML"})
    code, said = script()
    assert (code, "not valid TOML" in said) == (0, True)
