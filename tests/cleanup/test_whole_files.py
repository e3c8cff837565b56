"""Any subset of the proposals on a branch applies, does what each meant, and changes no other byte."""

import re
from collections import Counter
from itertools import combinations, pairwise
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from memorybot.cleanup.fixes import fixes_for, reference_key
from memorybot.config import Settings
from memorybot.git import Repository
from memorybot.instructions.edit import is_found_at
from memorybot.instructions.files import Files
from memorybot.instructions.fit import buildable
from memorybot.instructions.sandbox import EditSandbox
from memorybot.records import Base
from tests.support.proposals import NOW, proposal
from tests.support.random_markdown import (
    FILE,
    FRONT_MATTER,
    DrawnLine,
    DrawnPage,
    Intent,
    pages,
    plain,
    with_change,
)

EXAMPLES = 40
PARSER = MarkdownIt("commonmark").enable("table").disable("inline")

TITLE = [DrawnLine("# Pears", level=1), *plain("", "> Tend sap.", "")]
DEAD_LINK = DrawnLine("See [the press](gone/§.sh) for more.", dead="gone/§.sh")
LAST_SECTION = [*TITLE, DrawnLine("### Press", level=3), DrawnLine(""), DEAD_LINK]
RARE_PAGES = {
    "a cut completes a copy of what another cuts": DrawnPage(
        [
            *TITLE,
            *with_change(plain("- Tend it", "- Tend it twice"), "cut"),
            *plain("- Tend pears", "- Tend it"),
            *with_change(plain("- Tend plums"), "cut"),
            DrawnLine("- Tend it twice"),
        ]
    ),
    "a cut puts a lone CR before an empty line": DrawnPage(
        [
            *TITLE,
            DrawnLine("- Tend pears"),
            *with_change(plain("- Tend plums"), "cut"),
            *plain("", "Tend sap."),
        ],
        endings=("\n", "\n", "\n", "\n", "\r", "\n", "\n", "\n"),
    ),
    "a written line ends in a lone CR, and needs a gap": DrawnPage(
        [*TITLE, *with_change(plain("~~~", "ls", "~~~"), "move"), DrawnLine("Tend sap.")],
        endings=("\n", "\n", "\n", "\n", "\r", "\n", "\n", "\n"),
    ),
    "gaps stand before an unended last line": DrawnPage([*TITLE, DrawnLine(""), DEAD_LINK], is_ended=False),
    "an unended last section goes": DrawnPage(LAST_SECTION, endings=("\n", "\r\n"), is_ended=False),
    "a new section follows one that goes": DrawnPage(LAST_SECTION, is_ended=False, new_section_rules=2),
    "a last line goes after a lone CR": DrawnPage([*TITLE, DEAD_LINK], endings=("\r",), new_section_rules=2),
}


def wording(page, blocks):
    """Return what a model would write for the blocks that name something deleted."""

    def reworded(block):
        changed = {
            number: new for finding in block.findings for number, new in page.findings[finding].items()
        }
        return "\n".join(new for number in block.lines for new in changed.get(number, [page.texts[number]]))

    return {block: reworded(block) for block in blocks if not all(finding.fix for finding in block.findings)}


def intents_for(page, files):
    document = files.document(FILE)
    # Whoever makes a verbatim edit asks whether it would be found.
    intents = [
        intent
        for intent in page.intents
        if not intent.edits[0].verbatim or is_found_at(document, intent.edits[0], min(intent.lines))
    ]
    cleanups, left = fixes_for(
        list(page.findings), files, lambda key: False, lambda blocks: wording(page, blocks)
    )
    fixed = set(page.findings) - {finding for finding, _ in left}
    for cleanup in cleanups:
        own = (page.findings[finding] for finding in fixed if reference_key(finding) in cleanup.keys)
        intents.append(Intent(cleanup.edits, {number: new for lines in own for number, new in lines.items()}))
    return intents, len(fixed)


def subsets(kept, random):
    pairs = list(combinations(kept, 2))
    yield kept
    yield from random.sample(pairs, min(len(pairs), 3))
    yield from ([offer for offer in kept if random.random() < share] for share in (0.4, 0.7))


def is_blank(line):
    return not line.strip(" \t\r\n")


def blocks(lines):
    """Return, for each line, the kind and depth of the block that it is in, and where that starts."""
    start = len(FRONT_MATTER) if lines[0].startswith("---") else 0
    source = "\n" * start + "".join(line.rstrip("\r\n").replace("\x0c", "") + "\n" for line in lines[start:])
    tokens = (token for token in PARSER.parse(source) if token.map and token.type != "inline")
    return {
        number: (token.type, token.level, token.map[0]) for token in tokens for number in range(*token.map)
    }


def check(page, intents, data):
    text = data.decode(page.codec, page.errors)
    assert text.startswith(page.bom)
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text.removeprefix(page.bom))
    changed = {number: new for intent in intents for number, new in intent.lines.items()}
    assert len(changed) == sum(len(intent.lines) for intent in intents), "two proposals change one line"
    wanted = [
        (number, new)
        for number, old in enumerate(page.texts)
        for new in changed.get(number, [old])
        if not is_blank(new)
    ]
    added = {
        next(number for number, line in enumerate(lines) if intent.added in line): intent
        for intent in intents
        if intent.added
    }
    made = [number for number, line in enumerate(lines) if line.rstrip().endswith("# Conventions")]
    kept = [
        number
        for number, line in enumerate(lines)
        if not (is_blank(line) or number in added or number in made)
    ]
    assert [lines[number].rstrip("\r\n") for number in kept] == [new for _, new in wanted]
    places = dict(zip((number for number, _ in wanted), kept, strict=True))
    check_bytes(page, lines, places, changed.keys(), [*added, *made])
    check_meaning(page, lines, places, changed)
    headings = [*(places[number] for number in page.headings if number in places), *made]
    for number, intent in added.items():
        assert re.fullmatch(rf"(?: *[-*+] +)?{intent.added}[\r\n]*", lines[number])
        assert max(heading for heading in headings if heading < number) == places.get(intent.under, *made[:1])


def check_bytes(page, lines, places, changed, added):
    """Assert that lines keep their endings, and that blank lines come and go only beside a change."""
    is_ended, size = page.lines[-1].endswith(("\r", "\n")), len(page.lines)
    assert lines[-1].endswith(("\r", "\n")) == is_ended
    for old, new in places.items():
        later = [page.lines[number] for number in range(old + 1, size) if number not in changed]
        is_last = not is_ended and all(map(is_blank, later))
        # A written line cannot end in a lone CR if an empty line that ends in LF comes next.
        meets_lf = "\n" in (*later[:1], *lines[new + 1 : new + 2])
        if not (is_last or (old in changed and page.lines[old].endswith("\r") and meets_lf)):
            ending = page.lines[old].removeprefix(page.texts[old])
            assert lines[new] == lines[new].rstrip("\r\n") + ending
    for (old, new), (old_end, new_end) in pairwise([(-1, -1), *places.items(), (size, len(lines))]):
        is_changed = any(old <= number <= old_end for number in changed)
        is_added = any(new < number < new_end for number in added)
        assert is_changed or is_added or lines[new + 1 : new_end] == page.lines[old + 1 : old_end]


def check_meaning(page, lines, places, changed):
    before, after = blocks(page.lines), blocks(lines)
    for old, new in places.items():
        if old in before and page.texts[old].strip("> \x0c"):
            assert old in changed or after[new][:2] == before[old][:2]
            assert after[new][2] == new or before[old][2] != old, "it has run into the block above"


def check_subsets(repository, page, random):
    """Check some subsets of the page's proposals that may share a branch, and count what was tried."""
    commit, defaults = repository.commit_file(None, FILE, page.data, "Add a page", NOW), Settings()
    intents, fixed = intents_for(page, Files(repository, commit))
    random.shuffle(intents)
    meant = {proposal(*intent.edits): intent for intent in intents[:10]}
    kept, _ = buildable(repository, defaults, Base(commit=commit, branch="main"), list(meant))
    sandbox = EditSandbox(repository, commit, defaults.docs_folder)
    for subset in subsets(kept, random):
        edited = {FILE: page.data}
        for offer in subset:
            edited |= sandbox.apply(offer, edited)
        check(page, [meant[offer] for offer in subset], edited[FILE])
    return Counter(offered=len(meant), kept=len(kept), findings=len(page.findings) - page.lone, fixed=fixed)


def test_any_subset_of_proposals_changes_what_it_means_to_and_no_other_byte(bare_project):
    repository, totals = Repository(bare_project.root), Counter()

    @settings(derandomize=True, database=None, deadline=None, max_examples=EXAMPLES)
    @given(pages(), st.randoms(use_true_random=True))
    def holds(page, random):
        totals.update(check_subsets(repository, page, random))

    holds()
    # Refusing everything would keep files whole too.
    assert totals["kept"] > 0.6 * totals["offered"] and totals["fixed"] > 0.8 * totals["findings"]


@pytest.mark.parametrize("case", RARE_PAGES)
def test_any_subset_keeps_other_bytes_in_a_case_that_is_seldom_drawn(bare_project, case):
    for seed in range(3):
        check_subsets(Repository(bare_project.root), RARE_PAGES[case], Random(seed))
