"""Files of any shape have room for a whole branch, and what moves can be found and taken back."""

from collections import Counter
from itertools import combinations

import pytest

from memorybot.git import Repository
from memorybot.propose.kinds import Change
from memorybot.review.undo import _taking_back
from memorybot.review.workbench import Workbench
from tests.support.placing import lesson, places_in, proposed

TOP = "# Orchard\n\n## Rules\n\n- Be brief.\n"
NEW = [f"Water tree {n} daily." for n in range(5)]


def lines(form, count, start=0):
    return "".join(form.format(n=n) + "\n" for n in range(start, start + count))


def rules(count, start=0):
    return lines("- Weigh crate {n} twice, and write down both figures for whoever comes next.", count, start)


def prose(count):
    return lines("Press {n} takes apples from its own chute and sends their juice on to vat {n}.\n", count)


SHAPES = {
    "one list": TOP + rules(40),
    "no heading": rules(40),
    "loose list": TOP + "\n" + rules(40).replace("\n", "\n\n"),
    "numbered": "# Orchard\n\n" + lines("{n}. Weigh crate {n} twice, and write down both figures.", 110, 1),
    "introduced": f"{TOP}\n## Picking\n\nWhen you pick:\n\n{rules(100)}",
    "topics": TOP + "".join(f"\n## {each}\n\n{rules(4, 4 * n)}" for n, each in enumerate("VWXYZ")),
    "prose": f"{TOP}\n## How pressing works\n\n{prose(80)}Vats must be rinsed.\n",
    "table": f"{TOP}\n## Vats\n\n| Vat | Use | Age |\n|---|---|---|\n"
    + lines("| `vat_{n}` | Holds what press {n} gives | {n} years |", 130),
    "tree": f"{TOP}\n## Layout\n\n```\n"
    + lines("├── row{n}/  # a row of trees\n│   └── map{n}.txt", 130)
    + "```\n",
    "commands": f"{TOP}\n## Scripts\n\n```sh\n"
    + lines("# Empties vat {n}\nmake drain{n} \\\n  FAST=1", 160)
    + "```\n",
    "security": f"{TOP}\n## Security\n\n{rules(40)}",
    "mixed": TOP
    + "".join(
        f"- Tell {name} of delivery {n} by noon, so that their van is loaded and fuelled in good time.\n"
        f"- Thank driver {name.lower()}{n}.\n"
        for n in range(3)
        for name in ("Ashby", "Brook", "Cole", "Dunn", "Eyre", "Frith")
    ),
}


def moves(project, text, count=1):
    proposals, _ = proposed(places_in(project, {"CLAUDE.md": text}), *NEW[:count], token_budget=1)
    return [each.room for each in proposals]


@pytest.mark.parametrize("shape", SHAPES)
def test_five_fit_in_any_company_lose_nothing_and_are_undone(bare_project, shape):
    before = SHAPES[shape].encode()
    proposals, dropped = proposed(places_in(bare_project, {"CLAUDE.md": SHAPES[shape]}), *NEW, token_budget=1)
    assert (len(proposals), dropped) == (5, [])
    repository = Repository(bare_project.root)
    bench, undoing = (Workbench(repository, "HEAD", "docs/agents", undoes) for undoes in (False, True))
    for chosen in (*combinations(proposals, 1), proposals[::2], proposals[:0:-1], proposals):
        files = {}
        for proposal in chosen:
            files |= bench.apply(proposal, files)
        assert len(before) - 1500 * len(chosen) < len(files["CLAUDE.md"]) <= len(before)
        assert not Counter(before.split()) - Counter(b"\n".join(files.values()).split())
        assert all(path.encode() in files["CLAUDE.md"] for path in files if path != "CLAUDE.md")
        for proposal in chosen:
            first, *others = _taking_back(undoing, dict(files), proposal, bench)
            files |= undoing.apply(proposal.but(edit=first, room=tuple(others)), files)
        assert {path: data for path, data in files.items() if data} == {"CLAUDE.md": before}


def test_prose_goes_first_then_topics_then_general_rules_and_security_last(bare_project):
    text = (
        f"{TOP}{rules(5)}\n## Security\n\n{rules(3, 10)}\n## Billing Rules\n\n{rules(6, 20)}"
        f"\n## How pressing works\n\n{prose(9)}"
    )
    assert [room[0].new for room in moves(bare_project, text, 4)] == [
        "Before you work on pressing, read `docs/agents/how-pressing-works.md`.",
        "Before you work on billing, read `docs/agents/billing-rules.md`.",
        "- Before you change anything, read `docs/agents/rules.md` for more of this list.",
        "Before you work on security, read `docs/agents/security.md`.",
    ]


@pytest.mark.parametrize(
    ("headings", "occasion"),
    [
        ("## Testing\n\n- Be quick.\n\n### Use Cases", "Before you write or run tests"),
        ("## Code Patterns\n\n### 2. CSS Variables (`web/`)", "Before you work on CSS variables"),
        ("## Database Conventions", "Before you work on the database"),
        ("## When Adding a Press", "When adding a press"),
        ("## Vats of @vats.md", "Before you work on vats of vats.md"),
    ],
)
def test_the_pointer_names_the_occasion(bare_project, headings, occasion):
    ((cut, doc),) = moves(bare_project, f"{TOP}\n{headings}\n\n{rules(5)}")
    assert cut.new == f"{occasion}, read `{doc.file}`."


def test_rules_on_one_topic_leave_together_and_stressed_ones_stay(bare_project):
    first, second, stressed = (
        f"- {words}, as the grower is paid by it and has no other record of what was picked that day.\n"
        for words in ("Number the invoice in order", "Date invoices by delivery", "NEVER reuse an invoice")
    )
    text = f"{TOP}{first}{rules(2)}{second}{stressed}{rules(5, 2)}- IMPORTANT: shut the gate.\n"
    topical, last = moves(bare_project, text, 2)
    assert topical[0].new == "- Before you work on the invoice, read `docs/agents/invoice.md`."
    assert topical[-1].template == f"# Invoice\n\n{first}{second}"
    assert last[-1].template == f"# Rules\n\n{rules(5, 2)}"


def test_rows_stay_a_table_and_commands_keep_their_comments(bare_project):
    ((cut, doc),) = moves(bare_project, SHAPES["table"])
    assert cut.new == "| `vat_111` to `vat_129` | see `docs/agents/vats.md` | |"
    assert doc.template.startswith("# Vats\n\n| Vat | Use | Age |\n|---|---|---|\n| `vat_111` |")
    ((_, doc),) = moves(bare_project, SHAPES["commands"])
    assert doc.new.startswith("```sh\n# Empties vat") and doc.new.endswith("drain159 \\\n  FAST=1\n```")


def test_a_lesson_that_would_fit_alone_waits(bare_project):
    places = places_in(bare_project, {"CLAUDE.md": TOP})
    (first,), _ = proposed(places, NEW[0])
    _, (dropped,) = proposed(places, *NEW[:2], token_budget=first.load.after)
    assert dropped.why == "waiting" and "stronger proposals" in dropped.detail


def test_two_proposals_do_not_keep_each_other_out(bare_project):
    text = "".join(
        f"## {title}\n\n- Be brief.\n\n### Parts\n\n{prose(1)}{rules(2)}\n" for title in ("Vats", "Carts")
    )
    changes = [
        Change(lesson(rule), "rule", rule, "", heading=f"{title} > Parts")
        for rule, title in zip(NEW, ("Vats", "Carts"), strict=False)
    ]
    proposals, dropped = proposed(places_in(bare_project, {"CLAUDE.md": text}), *changes, token_budget=1)
    assert ([each.edit.new for each in proposals], [each.why for each in dropped]) == ([NEW[0]], ["waiting"])


@pytest.mark.parametrize(
    ("ignored", "most", "advice"),
    [("docs/", 1, "git ignores"), ("*.md\n!CLAUDE.md", 1, "git ignores"), ("*vat*", 40, "safe to move")],
)
def test_git_is_asked_about_few_names_where_it_ignores_new_docs(
    bare_project, monkeypatch, tmp_path, ignored, most, advice
):
    text = "# Vats\n" + "".join(f"\n## Vat {n}\n\n{prose(4)}" for n in range(6))
    places = places_in(bare_project, {"CLAUDE.md": text, ".gitignore": f"{ignored}\n"})
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    proposals, dropped = proposed(places, *NEW[:2], token_budget=1)
    assert (tmp_path / "trace").read_text().count("check-ignore") <= most
    assert proposals == [] and [each.why for each in dropped] == ["over_budget"] * 2
    assert advice in dropped[0].detail
