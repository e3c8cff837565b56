"""Reading blobs."""

import pytest

from memorybot.git import Repository
from tests.support.project import Project


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_a_blob_is_read_under_either_hash(tmp_path, home, monkeypatch, algorithm):
    monkeypatch.setenv("GIT_DEFAULT_HASH", algorithm)
    project = Project(tmp_path / "orchard", home)
    commit = project.commit({"AGENTS.md": "- Be kind.\n"})
    repository = Repository(project.root)

    assert repository.blob(repository.files(commit)["AGENTS.md"].sha) == b"- Be kind.\n"
