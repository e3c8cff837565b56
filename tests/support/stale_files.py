"""Instructions that were true when they were committed, and what a run makes of them once they are not."""

from tests.support.cleanup_model import answering

# So that no folder comes or goes with one file.
NEIGHBOURS = {
    "src/app.py": "def start_app():\n    return 1\n",
    "scripts/build.sh": "echo build\n",
    "config/app.yml": "workers: 2\n",
    "docs/guide.md": "# Guide\n",
}


def page(text):
    return f"# Orchard\n\n## Trees\n\n{text}\n\n## Press\n\nBe gentle.\n"


def fenced(*lines):
    return "\n".join(["```sh", *lines, "```"])


def written(project, text, *paths, files=None):
    """No two of `paths` are alike to git."""
    contents = {path: f"{path}\n" * 3 for path in paths}
    project.commit(NEIGHBOURS | contents | {"AGENTS.md": page(text)} | (files or {}))


def move(project, old, new, files=None, message="Move it"):
    (project.root / new).parent.mkdir(parents=True, exist_ok=True)
    project.git("mv", old, new)
    return project.commit(files or {}, message)


def delete(project, *paths, files=None, message="Delete it"):
    project.git("rm", "-qr", *paths)
    return project.commit(files or {}, message)


def cleaned(project, file="AGENTS.md"):
    """The file once all that a run proposes is merged. A search that failed would propose nothing too."""
    result = project.run()
    assert result["warnings"] == []
    if result["proposals"]:
        project.git("merge", "-q", result["branch"])
    return (project.root / file).read_bytes().decode()


def corrects(model, answer):
    """`answer` gives a block's new text, "" to remove it, or None to leave it."""

    def reply(item):
        new = answer(old := item.partition("<text>\n")[2].partition("\n</text>")[0])
        if new == old:
            return {"action": "keep"}
        return {"action": "replace", "text": new} if new else {"action": "leave" if new is None else "remove"}

    model.replies["Corrections"] = answering("stale", reply)
