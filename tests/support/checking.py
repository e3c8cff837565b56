"""Runs the search for stale references on a project."""

from memorybot.check.context import CheckContext
from memorybot.check.stale import stale_references
from memorybot.git import Repository
from memorybot.instructions.files import Files


def context_of(project, commit=None):
    """Return the context for checking the work tree, or a commit if one is given."""
    return CheckContext(Files(Repository(project.root), commit and project.git("rev-parse", commit)))


def findings(project, commit=None):
    """Return the stale references, having asserted that each stands where it says."""
    context = context_of(project, commit)
    reported = stale_references(context)
    for finding in reported:
        assert (
            context.files.document(finding.file)
            .lines[finding.line - 1]
            .startswith(finding.reference, finding.column)
        )
    return reported


def brief(finding):
    """Return `old -> fix`, or the reference with its problem, unless that is simply that it is gone or changed."""
    if finding.fix:
        return f"{finding.reference} -> {finding.fix}"
    return finding.reference + ("" if finding.problem in ("deleted", "changed") else f" ({finding.problem})")


def stale(project, commit=None):
    return [brief(finding) for finding in findings(project, commit)]


def change(project, files):
    """Write files, and delete those that are None."""
    for path in (path for path, content in files.items() if content is None):
        (project.root / path).unlink()
    project.write({path: content for path, content in files.items() if content is not None})


def assert_stale(project, before, after, cases):
    """Commit the cases with `before`, change to `after`, and compare what is stale, before and after that commit.

    Each case is a section, with what is stale in it. A key of two parts names its file too.
    """
    files, places = {}, {}
    for case in cases:
        file, text = case if isinstance(case, tuple) else ("AGENTS.md", case)
        start = files.setdefault(file, "# Orchard\n").count("\n")
        files[file] += f"\n## Part {start}\n\n{text}\n"
        places |= {(file, number + 1): case for number in range(start, files[file].count("\n"))}
    project.commit(before | files)
    change(project, after)
    project.git("add", "-A")
    staged = findings(project)
    commit = project.commit({})
    project.commit({"later.txt": ""})
    committed = findings(project)
    seen = {case: [] for case in cases}
    for finding in committed:
        seen[places[finding.file, finding.line]].append(brief(finding))
    wrong = [f"{case!r}: {got}, not {cases[case]}" for case, got in seen.items() if got != cases[case]]
    assert not wrong, "\n".join(wrong)
    assert {
        finding.commit for finding in committed if finding.problem in ("deleted", "moved", "changed")
    } <= {commit}
    assert staged == [finding.but(commit=None) for finding in committed]
    return {finding.reference: finding.message for finding in committed}


def shell(*lines):
    return "\n".join(["```sh", *lines, "```"])
