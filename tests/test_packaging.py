"""What ships: the wheel, the hook, and docs that match the product."""

import subprocess
import sys
import zipfile
from pathlib import Path

from memorybot.cli.main import COMMANDS, main
from memorybot.config import Settings

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_asset_and_runs_the_demo(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        shipped = set(wheel.namelist())
    assets = [path for name in ("hooks", "templates") for path in (ROOT / name).rglob("*") if path.is_file()]
    assert {f"memorybot/_assets/{path.relative_to(ROOT)}" for path in assets} <= shipped
    demo = subprocess.check_output([sys.executable, "-m", "memorybot", "demo"], cwd=tmp_path / "site")
    assert b"3 proposals" in demo


def test_every_command_flag_and_setting_is_documented():
    manual = (ROOT / "docs/reference.md").read_text()
    commands = [main.get_command(None, name) for name in COMMANDS]
    flags = [flag for command in commands for each in command.params for flag in each.opts if flag[0] == "-"]
    assert [name for name in (*COMMANDS, *flags, *Settings.model_fields) if f"`{name}" not in manual] == []
