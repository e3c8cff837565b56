"""Any subset of the proposals on a branch applies, does what each meant, and changes no other byte."""

import re
from collections import Counter
from itertools import combinations, pairwise

from markdown_it import MarkdownIt

from memorybot.cleanup.fixes import fixes_for, key_of
from memorybot.config import load_settings
from memorybot.git import Repository
from memorybot.instructions.edit import is_found_at
from memorybot.instructions.files import Files
from memorybot.instructions.fit import buildable
from memorybot.instructions.sandbox import EditSandbox
from memorybot.records import Base
from tests.support.proposals import proposal
from tests.support.random_markdown import Intent, RandomMarkdown

# The later ones are rare cases: a cut that completes a copy of what another cuts, and gaps at a file's end.
SEEDS = (*range(20), 153, 208, 300, 344, 763, 829)
PARSER = MarkdownIt("commonmark").enable("table").disable("inline")


def wording(page, blocks):
    """What a model would say of the blocks that name something deleted."""

    def reworded(block):
        changed = {n: new for each in block.findings for n, new in page.findings[each].items()}
        return "\n".join(new for n in block.lines for new in changed.get(n, [page.texts[n]]))

    return {block: reworded(block) for block in blocks if not all(each.fix for each in block.findings)}


def intents_for(page, files):
    document = files.document(page.file)
    # Whoever makes a verbatim edit asks whether it would be found.
    intents = [
        each
        for each in page.intents
        if not each.edits[0].verbatim or is_found_at(document, each.edits[0], min(each.lines))
    ]
    cleanups, left = fixes_for(
        list(page.findings), files, lambda key: False, lambda blocks: wording(page, blocks)
    )
    mended = set(page.findings) - {finding for finding, _ in left}
    for cleanup in cleanups:
        own = (page.findings[each] for each in mended if key_of(each) in cleanup.keys)
        intents.append(Intent(cleanup.edits, {n: new for lines in own for n, new in lines.items()}))
    page.random.shuffle(intents)
    return intents[:10], len(mended)


def subsets(page, kept):
    pairs = list(combinations(kept, 2))
    yield kept
    yield from page.random.sample(pairs, min(len(pairs), 3))
    yield from ([each for each in kept if page.random.random() < share] for share in (0.4, 0.7))


def is_blank(line):
    return not line.strip(" \t\r\n")


def blocks(lines):
    """For each line, the kind and depth of the block that it is in, and where that starts."""
    start = 5 if lines[0].startswith("---") else 0
    source = "\n" * start + "".join(line.rstrip("\r\n").replace("\x0c", "") + "\n" for line in lines[start:])
    tokens = (each for each in PARSER.parse(source) if each.map and each.type != "inline")
    return {n: (each.type, each.level, each.map[0]) for each in tokens for n in range(*each.map)}


def check(page, intents, data):
    text = data.decode(page.codec, page.errors)
    assert text.startswith(page.bom)
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text.removeprefix(page.bom))
    changed = {n: new for each in intents for n, new in each.lines.items()}
    assert len(changed) == sum(len(each.lines) for each in intents), "two proposals change one line"
    wanted = [
        (n, new) for n, old in enumerate(page.texts) for new in changed.get(n, [old]) if not is_blank(new)
    ]
    added = {
        next(n for n, line in enumerate(lines) if each.added in line): each for each in intents if each.added
    }
    made = [n for n, line in enumerate(lines) if line.rstrip().endswith("# Conventions")]
    found = [n for n, line in enumerate(lines) if not (is_blank(line) or n in added or n in made)]
    assert [lines[n].rstrip("\r\n") for n in found] == [new for _, new in wanted]
    places = dict(zip((n for n, _ in wanted), found, strict=True))
    check_bytes(page, lines, places, changed.keys(), [*added, *made])
    check_meaning(page, lines, places, changed)
    headings = [*(places[n] for n in page.headings if n in places), *made]
    for number, intent in added.items():
        assert re.fullmatch(rf"(?: *[-*+] +)?{intent.added}[\r\n]*", lines[number])
        assert max(n for n in headings if n < number) == places.get(intent.under, *made[:1])


def check_bytes(page, lines, places, changed, added):
    """Blank lines may come and go only beside a change."""
    is_ended = page.lines[-1].endswith(("\r", "\n"))
    last = len(page.lines) - 1
    assert lines[-1].endswith(("\r", "\n")) == is_ended
    for old, new in places.items():
        is_last = not is_ended and all(
            n in changed or is_blank(page.lines[n]) for n in range(old + 1, last + 1)
        )
        # A lone CR before an empty line that ends in LF must give way.
        met = next((page.lines[n] for n in range(old + 1, last + 1) if n not in changed), "")
        gives_way = old in changed and page.lines[old].endswith("\r") and met == "\n"
        if not (is_last or gives_way):
            assert (
                lines[new].removeprefix(lines[new].rstrip("\r\n")) == page.lines[old][len(page.texts[old]) :]
            )
    for (old, new), (old_end, new_end) in pairwise([(-1, -1), *places.items(), (last + 1, len(lines))]):
        is_near = any(old <= n <= old_end for n in changed) or any(new < n < new_end for n in added)
        assert is_near or lines[new + 1 : new_end] == page.lines[old + 1 : old_end]


def check_meaning(page, lines, places, changed):
    before, after = blocks(page.lines), blocks(lines)
    for old, new in places.items():
        if old in before and page.texts[old].strip("> \x0c"):
            assert old in changed or after[new][:2] == before[old][:2]
            assert after[new][2] == new or before[old][2] != old, "it has run into the block above"


def test_any_subset_of_proposals_changes_what_it_means_to_and_no_other_byte(bare_project):
    pages = [RandomMarkdown(seed) for seed in SEEDS]
    commit = bare_project.commit({page.file: page.data for page in pages})
    repository, settings = Repository(bare_project.root), load_settings(bare_project.root)
    files, bench = Files(repository, commit), EditSandbox(repository, commit, settings.docs_folder)
    totals = Counter()
    for page in pages:
        intents, mended = intents_for(page, files)
        meant = {proposal(*each.edits): each for each in intents}
        kept, _ = buildable(repository, settings, Base(commit=commit, branch="main"), list(meant))
        totals.update(
            offered=len(meant), kept=len(kept), findings=len(page.findings) - page.lone, mended=mended
        )
        for subset in subsets(page, kept):
            edited = {page.file: page.data}
            for each in subset:
                edited |= bench.apply(each, edited)
            check(page, [meant[each] for each in subset], edited[page.file])
    # Refusing everything would keep files whole too.
    assert totals["kept"] > 0.6 * totals["offered"] and totals["mended"] > 0.8 * totals["findings"]
