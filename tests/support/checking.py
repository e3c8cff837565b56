"""Runs the search for stale references on a project."""

from memorybot.check.stale import stale_references
from memorybot.check.subject import CheckContext
from memorybot.git import Repository
from memorybot.instructions.files import Files


def context_of(project, commit=None):
    """The work tree, unless a commit is given."""
    return CheckContext(Files(Repository(project.root), commit and project.git("rev-parse", commit)))


def findings(project, commit=None):
    """Each must stand where it says."""
    subject = context_of(project, commit)
    found = stale_references(subject)
    for each in found:
        assert subject.files.document(each.file).lines[each.line - 1].startswith(each.reference, each.column)
    return found


def brief(finding):
    """`old -> fix`, or the reference with its problem, unless that is simply that it is gone or changed."""
    if finding.fix:
        return f"{finding.reference} -> {finding.fix}"
    return finding.reference + ("" if finding.problem in ("deleted", "changed") else f" ({finding.problem})")


def stale(project, commit=None):
    return [brief(each) for each in findings(project, commit)]


def change(project, files):
    """Write files, and delete those that are None."""
    for path in (path for path, content in files.items() if content is None):
        (project.root / path).unlink()
    project.write({path: content for path, content in files.items() if content is not None})


def hold(project, before, after, cases):
    """Commit the cases with `before`, change to `after`, and compare what is stale, before and after that commit.

    Each case is a section, with what is stale in it. A key of two parts names its file too.
    """
    files, places = {}, {}
    for case in cases:
        file, text = case if isinstance(case, tuple) else ("AGENTS.md", case)
        start = files.setdefault(file, "# Orchard\n").count("\n")
        files[file] += f"\n## Part {start}\n\n{text}\n"
        places |= {(file, n + 1): case for n in range(start, files[file].count("\n"))}
    project.commit(before | files)
    change(project, after)
    project.git("add", "-A")
    staged = findings(project)
    commit = project.commit({})
    project.commit({"later.txt": ""})
    found = findings(project)
    seen = {case: [] for case in cases}
    for each in found:
        seen[places[each.file, each.line]].append(brief(each))
    wrong = [f"{case!r}: {got}, not {cases[case]}" for case, got in seen.items() if got != cases[case]]
    assert not wrong, "\n".join(wrong)
    assert {each.commit for each in found if each.problem in ("deleted", "moved", "changed")} <= {commit}
    assert staged == [each.but(commit=None) for each in found]
    return {each.reference: each.message for each in found}


def shell(*lines):
    return "\n".join(["```sh", *lines, "```"])
