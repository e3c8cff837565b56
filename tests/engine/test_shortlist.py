"""Which passages are set beside a rule, by words and by meaning."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from memorybot.engine.index import nearest, shortlist
from memorybot.llm.embeddings import load_embedder
from memorybot.records import Passage
from tests.support.server import JsonServer
from tests.support.tiny_model import write_model

needs_extra = pytest.mark.skipif(not find_spec("onnxruntime"), reason="the `semantic` extra is not installed")


def passage(text, file="AGENTS.md"):
    return Passage(file=file, line=1, heading="", text=text)


RULE = "Irrigate saplings daily."
PARAPHRASE = passage("Water young trees each morning.")
SAME_WORD = passage("The daily report goes to the office.")
PASSAGES = [passage("Oil the ladder."), SAME_WORD, PARAPHRASE]


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def embedder(tmp_path, monkeypatch, warnings):
    write_model(tmp_path / "model", "irrigate water", "saplings trees", "ladder")
    monkeypatch.setenv("MEMORYBOT_EMBEDDINGS", str(tmp_path / "model"))
    return load_embedder(tmp_path / "state", warnings.append)


def test_docs_leave_places_for_instruction_files_and_skills():
    docs = [passage(f"Irrigate saplings daily in bed {number}.", f"docs/{number}.md") for number in range(50)]
    loaded = [passage("Saplings need stakes."), passage("Irrigate at dusk.", ".claude/skills/farm/SKILL.md")]
    shown = shortlist([*docs, *loaded], [RULE])[0][:12]
    assert shown[:10] == docs[:10]
    assert set(shown[10:]) == set(loaded)


def test_copies_come_last_and_the_root_instruction_file_speaks_for_them():
    copies = [passage("Irrigate **saplings** daily", file) for file in ("README.md", "north/AGENTS.md")]
    assert shortlist([*copies, passage(RULE), passage(RULE), SAME_WORD], [RULE]) == [
        [passage(RULE), SAME_WORD, copies[1], copies[0]]
    ]


@needs_extra
def test_meaning_finds_what_shares_no_word(embedder, warnings):
    assert shortlist(PASSAGES, [RULE]) == [[SAME_WORD]]
    assert shortlist(PASSAGES, [RULE], embedder) == [[SAME_WORD, PARAPHRASE]]
    assert warnings == []


@needs_extra
def test_lessons_are_ranked_and_leave_no_vector(embedder, tmp_path):
    lessons = ["Oil the ladder.", "Log hours daily.", "Water trees daily.", "Water trees."]
    assert nearest([RULE, "Sing."], lessons) == [[1, 2], []]
    assert nearest([RULE, "Sing."], lessons, embedder) == [[2, 1, 3], []]
    assert not (tmp_path / "state").exists()


@needs_extra
def test_the_cache_is_private_reused_and_repaired(embedder, tmp_path, warnings):
    cache = tmp_path / "state/vectors"
    expected = shortlist(PASSAGES, [RULE], embedder)
    intact, inode = cache.read_bytes(), cache.stat().st_ino
    assert (cache.stat().st_mode & 0o777, cache.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert shortlist(PASSAGES, [RULE, "Another rule."], embedder)[:1] == expected
    assert (cache.read_bytes(), cache.stat().st_ino) == (intact, inode)
    for damaged in (b"", intact[:-3], intact[:-6] + bytes(6)):
        cache.write_bytes(damaged)
        assert shortlist(PASSAGES, [RULE], embedder) == expected
        assert cache.read_bytes() == intact
    cache.unlink()
    cache.mkdir()
    assert shortlist(PASSAGES, [RULE], embedder) == expected
    assert warnings == []


@needs_extra
def test_another_model_does_not_use_the_first_ones_vectors(embedder, tmp_path):
    shortlist(PASSAGES, [RULE], embedder)
    write_model(tmp_path / "model", "irrigate ladder", "water", "trees")
    next_run = load_embedder(tmp_path / "state", pytest.fail)
    assert shortlist(PASSAGES, [RULE], next_run) == [[SAME_WORD, PASSAGES[0]]]


@needs_extra
def test_in_a_large_repository_instruction_files_are_embedded_first(embedder):
    filler = [passage(f"Page {number}.", "docs/a.md") for number in range(2000)]
    late = [passage(text, "docs/z.md") for text in ("Water the trees.", "Irrigate the lawn.")]
    for _ in ("cold", "warm"):
        assert shortlist([*filler, *late, PARAPHRASE], [RULE], embedder) == [[late[1], PARAPHRASE]]


@needs_extra
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("?")])
def test_without_a_usable_model_words_serve_after_one_warning(embedder, tmp_path, warnings, damage):
    damage(tmp_path / "model/onnx/model_quantized.onnx")
    assert (shortlist([], [RULE], embedder), nearest([], [RULE], embedder), warnings) == ([[]], [], [])
    assert shortlist(PASSAGES, [RULE], embedder) == [[SAME_WORD]]
    assert nearest([RULE], [SAME_WORD.text], embedder) == [[0]]
    assert len(warnings) == 1
    assert "MEMORYBOT_EMBEDDINGS" in warnings[0]


def test_it_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORYBOT_EMBEDDINGS", "off")
    assert load_embedder(tmp_path, pytest.fail) is None


class Hub(JsonServer):
    """Serves the same wrong bytes for every file."""

    def __init__(self, status):
        self.status, self.requests = status, []

    def handle(self, method, path, headers, body):
        self.requests.append((path, headers))
        return self.status, b"other", {"ETag": '"1"', "X-Repo-Commit": path.split("/")[4]}


@needs_extra
@pytest.mark.parametrize(("status", "said"), [(200, ["Downloading", "wrong SHA-256"]), (503, ["failed"])])
def test_a_download_is_anonymous_and_checked_and_gives_up_at_once(status, said):
    # The hub's client reads its environment once, so it needs a process of its own.
    script = (
        "import pathlib; from memorybot.llm import embeddings as embedder; from memorybot.engine import index;"
        "print(index.nearest(['pear'], ['pear'], embedder.load_embedder(pathlib.Path(), print)))"
    )
    with Hub(status) as hub:
        env = {"HOME": os.environ["HOME"], "HF_ENDPOINT": hub.url, "HF_TOKEN": "private", "AI_AGENT": "pi"}
        command = [sys.executable, "-c", script]
        done = subprocess.run(command, env=env, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    *notes, result = done.stdout.splitlines()
    assert (result, done.stderr) == ("[[0]]", "")
    assert all(words in note for words, note in zip(said, notes, strict=True))
    assert status == 200 or len(hub.requests) == 1
    for path, headers in hub.requests:
        assert "/resolve/751bff37" in path
        assert "Authorization" not in headers
        assert "agent/" not in headers["User-Agent"]


@needs_extra
def test_the_real_model_finds_a_paraphrase(pytestconfig, tmp_path, monkeypatch):
    folder = pytestconfig.getoption("minilm")
    if not (folder and (path := pytestconfig.invocation_params.dir / folder).is_dir()):
        pytest.skip("needs the real model, which `make test` downloads and passes as --minilm=FOLDER")
    monkeypatch.setenv("MEMORYBOT_EMBEDDINGS", str(path))
    written = [passage("Indent with tabs."), passage("Keep passwords and API keys out of version control.")]
    rules = ["Never commit secrets to git."]
    assert shortlist(written, rules) == [[]]
    assert shortlist(written, rules, load_embedder(tmp_path, pytest.fail))[0][0] == written[1]
    # Where the runtime would keep its device id, if it reported on its use.
    assert list(Path.home().iterdir()) == []
