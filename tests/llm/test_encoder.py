"""Loading the embedding model's runtime."""

import subprocess
import sys
from pathlib import Path


def test_telemetry_is_off_before_the_runtime_loads(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").touch()
    (tmp_path / "onnxruntime.py").write_text("import os; print(os.getenv('ORT_DISABLE_TELEMETRY')); exit()")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    command = [sys.executable, "-c", "import memorybot.llm.encoder"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "1\n"
