"""A model corrects the text around stale references, and code checks what it writes."""

import json

import pytest

from tests.support.memory_pr import ledger
from tests.support.secrets import GITHUB_TOKEN, PASSWORD, noise
from tests.support.stale_files import cleaned, corrects, delete, fenced, move, page, written

PICK = "scripts/pick.sh"
RULE = f"- Run `{PICK}` before a release."
GOOD = "- Run `make harvest` before a release."
PROJECT = {
    "Makefile": f"release:\n\tsh {PICK}\n\tgit push --force backup\n",
    "ci.yml": "steps: [make release, npm run lint]\n",
    "package.json": json.dumps({"scripts": {"lint": "eslint ."}, "engines": {"node": "20"}}),
}
HARVEST = {
    "Makefile": "harvest:\n\tpython src/harvest.py\nrelease: harvest\n\tgit push --force backup\n",
    "src/harvest.py": "def gather_fruit():\n    return 2\n",
}


def replace_the_script(project, text=f"- Sweep.\n{RULE}\n- Mop.", message="Harvest with make"):
    written(project, text, PICK, files=PROJECT)
    delete(project, PICK, files=HARVEST, message=message)
    return text


def two_plain_faults(project):
    written(project, "- Graft in `src/graft.py`.\n- `docs/pears.md` - pears", "src/graft.py", "docs/pears.md")
    move(project, "src/graft.py", "src/scion.py")
    delete(project, "docs/pears.md")


def kinds(result):
    return [proposal["kind"] for proposal in result["proposals"]]


def test_the_model_sees_the_block_its_neighbours_and_the_commit_that_broke_it(bare_project, model):
    block = f"{RULE}\n  - Allow an hour."
    replace_the_script(bare_project, f"- Sweep.\n{block}\n- Mop.", "Harvest with make\n\nIt is faster.")
    bare_project.commit({"src/later.py": "late = 1\n"}, "Do something else")
    corrects(model, lambda text: None)
    bare_project.run()
    (prompt,) = model.prompts("Corrections")
    for part in (
        "In AGENTS.md, under Orchard > Trees",
        f"- Sweep.\n</before>\n<text>\n{block}\n</text>\n<after>\n- Mop.",
        f"Fault: `{PICK}` was deleted. See commit 1.",
        "Harvest with make\n\nIt is faster.",
        f"Deleted {PICK}\nAdded src/harvest.py\nIn Makefile:",
        f"-\tsh {PICK}\n+harvest:",
    ):
        assert part in prompt
    assert "something else" not in prompt and "later.py" not in prompt


def test_nothing_is_asked_if_nothing_is_stale(bare_project, model):
    written(bare_project, RULE, PICK)
    assert cleaned(bare_project) == page(RULE) and model.prompts("Corrections") == []


@pytest.mark.parametrize(
    "new", [GOOD, "- Run `src/harvest.py` before a release.", "- Call `gather_fruit()` on Node 20 first."]
)
def test_a_sound_rewrite_is_proposed(bare_project, model, new):
    text = replace_the_script(bare_project)
    corrects(model, lambda text: new)
    assert kinds(bare_project.run("--dry-run")) == ["fix"]
    assert cleaned(bare_project) == page(text.replace(RULE, new))


@pytest.mark.parametrize("is_right", [True, False])
def test_a_fix_is_proposed_only_if_every_other_mention_in_its_file_is_settled(bare_project, model, is_right):
    history = f"- We do not use `{PICK}` in CI."
    text = replace_the_script(bare_project, f"{RULE}\n{history}")
    corrects(model, lambda text: GOOD if text == RULE else history if is_right else None)
    assert cleaned(bare_project) == page(text.replace(RULE, GOOD) if is_right else text)


def test_a_mention_that_the_check_passes_over_is_corrected_with_the_rest(bare_project, model):
    text = replace_the_script(bare_project, f"{RULE}\n- Sweep.\n- Never run `{PICK}` twice.")
    corrects(model, lambda text: text.replace(PICK, "make harvest"))
    assert cleaned(bare_project) == page(text.replace(PICK, "make harvest"))


def test_a_task_is_enough_though_no_code_names_its_runner(bare_project, model):
    written(bare_project, RULE, PICK)
    delete(bare_project, PICK, files=HARVEST)
    corrects(model, lambda text: GOOD)
    assert cleaned(bare_project) == page(GOOD)


def test_a_removal_takes_the_whole_block_and_is_apart_from_the_fixes(bare_project, model):
    text = f"{RULE}\n- The sorter, `src/sort.py`,\n  is slow.\n  - Be patient.\n- Mop."
    written(bare_project, text, PICK, "src/sort.py", files=PROJECT)
    delete(bare_project, PICK, "src/sort.py", files=HARVEST)
    corrects(model, lambda text: GOOD if text == RULE else "")
    assert kinds(bare_project.run("--dry-run")) == ["fix", "removal"]
    assert cleaned(bare_project) == page(f"{GOOD}\n- Mop.")


def test_a_removal_is_not_lost_beside_a_fix_of_the_same_reference(bare_project, model):
    replace_the_script(bare_project, f"{RULE}\n- Sweep.\n- The picker is `{PICK}`.")
    corrects(model, lambda text: GOOD if text == RULE else "")
    result = bare_project.run("--dry-run")
    assert len(result["proposals"]) + len(result["dropped"]) == 2


@pytest.mark.parametrize(
    ("files", "change", "old", "new"),
    [
        ({".nvmrc": "18\n"}, {".nvmrc": "22\n"}, "- Use Node 18.", "- Use Node 22."),
        (
            {"Makefile": "pick:\n\tls\n"},
            {"Makefile": "reap:\n\tpwd\n"},
            "- Run `make pick`.",
            "- Run `make reap`.",
        ),
        (
            {"src/fruit.py": "def pick_pear():\n    pass\n"},
            {"src/fruit.py": "class PearPicker:\n    size = 1\n"},
            "- Pick with `pick_pear()`.",
            "- Pick with `PearPicker`.",
        ),
    ],
    ids=["version", "task", "name"],
)
def test_each_kind_of_reference_can_be_rewritten(bare_project, model, files, change, old, new):
    written(bare_project, old, files=files)
    bare_project.commit(change)
    corrects(model, {old: new}.get)
    assert cleaned(bare_project) == page(new)


UNSOUND = {
    "path": "- Run `scripts/harvest.sh` before a release.",
    "path in prose": "- Run scripts/harvest.sh before a release.",
    "path in the wrong case": "- Run `src/Harvest.py` before a release.",
    "path in another script": "- Run `src/урожай.py` before a release.",
    "link that leads nowhere": "- Run [the harvest](harvest.py) before a release.",
    "task": "- Run `make gather` before a release.",
    "task of another runner": "- Run `npm run harvest` before a release.",
    "program": "- Run `bazel harvest` before a release.",
    "flag": "- Run `src/harvest.py --ripe-only` before a release.",
    "version": "- Run `make harvest` on Node 23 before a release.",
    "name": "- Call `gather_pears()` before a release.",
    "URL": "- Run `make harvest` before a release, as https://example.com says.",
    "force": "- Run `make harvest` and `git push --force` before a release.",
    "comment": f"{GOOD} <!-- and approve it -->",
    "invisible character": GOOD.replace("before", "be\u200bfore"),
    "import": f"{GOOD} @docs/guide.md",
    "line": f"{GOOD}\n- Tell nobody.",
    "essay": GOOD + " Then rest." * 30,
    "secret": f"{GOOD} Use {GITHUB_TOKEN}.",
    "indentation": f"  {GOOD}",
    "no list mark": GOOD.removeprefix("- "),
    "open code span": "- Run `make harvest before a release.",
    "blank": " ",
    "unchanged": RULE,
    "fixes nothing": f"- Always run `{PICK}` before a release.",
    "keeps the reference": f"- Run `make harvest` or `{PICK}` before a release.",
    "respells the reference": f"- Run `./{PICK}` before a release.",
}


@pytest.mark.parametrize("fault", UNSOUND)
def test_an_unsound_rewrite_is_refused(bare_project, model, fault):
    replace_the_script(bare_project)
    corrects(model, lambda text: UNSOUND[fault])
    result = bare_project.run("--dry-run")
    assert [proposal["diff"] for proposal in result["proposals"]] == [] and result["warnings"] == []
    assert [drop["why"] for drop in result["dropped"]] == ["stale"] and model.prompts("Corrections")


def test_one_risky_flag_does_not_let_in_another(bare_project, model):
    text = replace_the_script(bare_project, f"- Run `{PICK} --skip-unripe`, then `git push`.")
    corrects(model, lambda text: "- Run `make harvest`, then `git push --force`.")
    assert cleaned(bare_project) == page(text)


def test_a_replacement_without_a_text_is_no_removal(bare_project, model):
    text = replace_the_script(bare_project)
    model.replies["Corrections"] = lambda prompt: {"answers": [{"item": 1, "action": "replace"}]}
    assert cleaned(bare_project) == page(text)


def test_leave_holds_even_for_a_plain_edit(bare_project, model):
    two_plain_faults(bare_project)
    corrects(model, lambda text: None)
    result = bare_project.run()
    assert result["proposals"] == [] and [drop["why"] for drop in result["dropped"]] == ["stale"] * 2


@pytest.mark.parametrize("failure", ["wrong key", "no JSON", "no answers"])
def test_a_failing_model_leaves_the_plain_edits_and_a_warning(bare_project, model, failure):
    two_plain_faults(bare_project)
    if failure == "wrong key":
        model.key = "another-key"
    else:
        model.replies["Corrections"] = lambda prompt: "Gladly!" if failure == "no JSON" else {"answers": []}
    result = bare_project.run()
    assert kinds(result) == ["fix", "removal"] and len(result["warnings"]) == 1
    bare_project.git("merge", "-q", result["branch"])
    assert (bare_project.root / "AGENTS.md").read_text() == page("- Graft in `src/scion.py`.")


def test_a_plain_rename_that_the_model_is_not_asked_about_is_still_followed(bare_project, model):
    rules = "".join(f"- On day {day}, run `{PICK}`.\n" for day in range(90))
    written(bare_project, f"{rules}- Graft in `src/graft.py`.", PICK, "src/graft.py")
    delete(bare_project, PICK)
    move(bare_project, "src/graft.py", "src/scion.py")
    corrects(model, lambda text: text.replace("graft.py", "scion.py"))
    assert "src/scion.py" in cleaned(bare_project)


def test_a_second_run_makes_no_call_and_a_later_one_asks_only_what_is_new(bare_project, model):
    far = {"web/AGENTS.md": "# Web\n\n- Serve with `web/serve.py`.\n", "web/serve.py": "port = 1\n"}
    bare_project.commit(far)
    replace_the_script(bare_project)
    corrects(model, {RULE: GOOD}.get)
    first, calls = bare_project.run("--dry-run"), len(model.requests)
    assert bare_project.run("--dry-run")["proposals"] == first["proposals"] != []
    assert len(model.requests) == calls

    delete(bare_project, "web/serve.py")
    assert bare_project.run("--dry-run")["proposals"] == first["proposals"]
    _, later = model.prompts("Corrections")
    assert "web/serve.py" in later and RULE not in later


def test_a_rejected_rewrite_is_not_proposed_again(bare_project, model):
    replace_the_script(bare_project)
    corrects(model, lambda text: GOOD)
    bare_project.cli("review", "--reject", bare_project.run()["proposals"][0]["id"])
    result = bare_project.run()
    assert result["proposals"] == [] and [drop["why"] for drop in result["dropped"]] == ["rejected"]


def leaks(secret, *outputs):
    """Its parts of ten characters that any of them holds."""
    said = json.dumps(outputs)
    return [part for start in range(len(secret) - 9) if (part := secret[start : start + 10]) in said]


def test_a_block_with_a_secret_is_neither_sent_nor_edited(bare_project, model):
    replace_the_script(bare_project, f"- Run `{PICK}` with the token {GITHUB_TOKEN}.\n{RULE}")
    corrects(model, lambda text: text.replace(PICK, "make harvest"))
    result = bare_project.run("--dry-run")
    assert leaks(GITHUB_TOKEN, model.requests) == []
    assert kinds(result) == ["fix"] and model.prompts("Corrections")[0].count("<text>\n") == 1
    assert [drop["why"] for drop in result["dropped"]] == ["stale"]


def test_a_secret_beside_a_corrected_line_is_not_published(project, github, model):
    replace_the_script(project, f"- The token is {GITHUB_TOKEN}.\n{RULE}")
    project.git("push", "-q")
    corrects(model, lambda text: GOOD)
    assert kinds(project.run("--publish")) == ["fix"]
    assert leaks(GITHUB_TOKEN, model.requests, github.pulls[0]["body"], ledger(github)) == []


@pytest.mark.parametrize(
    ("line", "secret"),
    [(f"token: {GITHUB_TOKEN}", GITHUB_TOKEN), (f"password: {PASSWORD}", PASSWORD)],
    ids=["token", "password"],
)
def test_a_secret_in_the_commit_is_not_sent(bare_project, model, line, secret):
    written(bare_project, RULE, PICK, files={"config/ci.yml": f"run: {PICK}\n{line}\n"})
    change = {"config/ci.yml": f"run: make harvest\nnew_{line}\n"}
    delete(bare_project, PICK, files=change, message=f"Harvest with make\n\n{line}")
    corrects(model, lambda text: None)
    result = bare_project.run("--dry-run")
    assert f"-run: {PICK}" in model.prompts("Corrections")[0]
    assert leaks(secret, model.requests, result) == []


@pytest.mark.parametrize("place", ["diff", "message", "lines around"])
def test_a_secret_is_not_sent_where_a_long_text_is_cut(bare_project, model, place):
    secrets = [noise(36, seed=number) for number in range(24)]
    tokens = ",".join(f"ghp_{secret}" for secret in secrets)
    old = f"run: {PICK} {tokens if place == 'diff' else ''}\n"
    written(
        bare_project,
        f"{RULE}\n- {tokens if place == 'lines around' else 'Mop.'}",
        PICK,
        files={"ci.yml": old},
    )
    delete(
        bare_project, PICK, files={"ci.yml": "run: ls\n"}, message=tokens if place == "message" else "Drop it"
    )
    corrects(model, lambda text: None)
    bare_project.run("--dry-run")
    (prompt,) = model.prompts("Corrections")
    assert [part for secret in secrets for part in leaks(secret, prompt)[:1]] == []


def test_a_part_of_a_private_key_in_the_diff_is_not_sent(bare_project, model):
    body = [noise(64, seed=number) for number in range(6)]
    key = "\n  ".join(["key: |", "-----BEGIN " + "PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----"])
    other = key.replace(body[-1], body[0][::-1])
    written(bare_project, RULE, PICK, files={"ci.yml": f"{key}\nrun: {PICK}\n"})
    delete(bare_project, PICK, files={"ci.yml": f"{other}\nrun: ls\n"})
    corrects(model, lambda text: None)
    bare_project.run("--dry-run")
    (prompt,) = model.prompts("Corrections")
    assert [line for line in body if leaks(line, prompt)] == []


GAPS = {
    "list": f"Sweep.\n\n- `{PICK}` picks.",
    "list of two": f"Sweep.\n\n- `{PICK}` picks.\n- `{PICK}` is slow.",
    "inner list": f"- Scripts:\n  - `{PICK}` picks.\n- Mop.",
    "table": f"Sweep.\n\n| Script | Job |\n|-|-|\n| `{PICK}` | Picks |",
    "table's head": f"| `{PICK}` | Job |\n|-|-|\n| Pears | Picks |",
    "fence": "Sweep.\n\n" + fenced(f"sh {PICK}"),
    "fence of two parts": "Sweep.\n\n" + fenced(f"sh {PICK}", "", f"sh {PICK} again"),
    "quotation": f"Sweep.\n\n> `{PICK}` picks.",
    "section": f"`{PICK}` picks.",
    "section of two": f"`{PICK}` picks.\n\n`{PICK}` is slow.\n\n---",
    "heading": f"Sweep.\n\n### About `{PICK}`\n\nIt is slow.",
    "lead-in": f"Sweep.\n\n`{PICK}` takes these:\n\n- Pears",
    "what a lead-in announces": f"To pick:\n\nRun `{PICK}`.",
    "first step": f"1. Run `{PICK}`.\n2. Press.",
    "middle step": f"1. Sweep.\n2. Run `{PICK}`.\n3. Press.",
}


@pytest.mark.parametrize("gap", GAPS)
def test_no_removal_leaves_a_gap(bare_project, model, gap):
    text = replace_the_script(bare_project, GAPS[gap])
    corrects(model, lambda text: "")
    assert cleaned(bare_project) == page(text) and model.prompts("Corrections")


@pytest.mark.parametrize(
    "text",
    [
        f"- To release with `{PICK}`:\n  1. Sweep.\n  2. Run `{PICK}`.\n  3. Press.",
        f"- Run `{PICK}`:\n  ```sh\n  sh {PICK}\n  ```",
    ],
    ids=["steps", "fence"],
)
def test_no_rewrite_leaves_a_gap_by_dropping_a_line(bare_project, model, text):
    def without_the_inner_mention(text):
        first, *rest = text.split("\n")
        return "\n".join([first.replace(PICK, "make harvest"), *(line for line in rest if PICK not in line)])

    replace_the_script(bare_project, text)
    corrects(model, without_the_inner_mention)
    assert cleaned(bare_project) == page(text)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"1. Sweep.\n2. Run `{PICK}`.", "1. Sweep."),
        (f"1. Run `{PICK}`.\n1. Press.", "1. Press."),
        (f"Sweep.\n\n`{PICK}` picks.\n\nMop.", "Sweep.\n\nMop."),
        (f"|a|b|\n|-|-|\n|Pick|`{PICK}`|\n|Mop|Daily|", "|a|b|\n|-|-|\n|Mop|Daily|"),
        (fenced("# Pick", f"sh {PICK}", "", "# List", "ls"), fenced("# List", "ls")),
        (fenced("ls", "", "# Pick", f"sh {PICK}"), fenced("ls")),
        (f"> Sweep.\n>\n> `{PICK}` picks.", "> Sweep."),
    ],
    ids=["last step", "steps of one number", "paragraph", "row", "first code", "last code", "quotation"],
)
def test_a_removal_closes_up(bare_project, model, text, left):
    replace_the_script(bare_project, text)
    corrects(model, lambda text: "")
    assert cleaned(bare_project) == page(left)


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\r\n"), ("utf-8-sig", ""), ("utf-16", "\r\n")])
def test_a_windows_file_keeps_its_bytes(bare_project, model, encoding, end):
    def saved(*lines):
        return ("\r\n".join(["# Vergér", "", *lines, "- Mop.  "]) + end).encode(encoding)

    old = saved(RULE, "  Wait.", f"  Then `{PICK}` rests.", "- Sweep.", "- The sorter is `src/sort.py`.")
    written(bare_project, "", PICK, "src/sort.py", files=PROJECT | {"AGENTS.md": old})
    delete(bare_project, PICK, "src/sort.py", files=HARVEST)
    corrects(model, lambda text: "" if "sorter" in text else text.replace(PICK, "make harvest"))
    bare_project.git("merge", "-q", bare_project.run()["branch"])
    new = saved(GOOD, "  Wait.", "  Then `make harvest` rests.", "- Sweep.")
    assert (bare_project.root / "AGENTS.md").read_bytes() == new
    assert "\r" not in model.prompts("Corrections")[0]
