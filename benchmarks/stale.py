"""Runs `memorybot check` on labelled repositories, and prints how right, how complete and how fast it is.

Each row of a labels file has repo, commit, file, line, reference and label. One with a fix_commit and no label
is a line that its maintainers corrected, and one with only a repo and a commit names a checkout to run on.
Each is checked out in a temporary clone with an empty HOME, so no agent logs, settings or keys are read.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from benchmarks.stale_seeds import Seed, seeds

Row = dict[str, Any]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", help="where each repository is cloned, such as 'clones/{owner}/{name}'")
    parser.add_argument("labels", type=Path, nargs="+", help="files of labelled references")
    parser.add_argument("--seeds", type=int, default=0, help="also break this many references of each kind")
    parser.add_argument(
        "--only", action="append", metavar="OWNER/NAME", help="run on these repositories alone"
    )
    parser.add_argument("--runs", type=int, default=3, help="time it so often")
    parser.add_argument("--details", action="store_true", help="list what is wrong, missed or unlabelled")
    return parser.parse_args()


class Checkout:
    """A temporary clone of a repository, at one commit."""

    def __init__(self, scratch: Path, repository: str, commit: str) -> None:
        self.root = scratch / "clone"
        self.commit = commit
        self._env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"}
        clone = ["git", "clone", "-q", "--shared", "--no-checkout", repository, str(self.root)]
        subprocess.run(clone, env=self._env, check=True)
        self.git("checkout", "-q", "--detach", commit)

    def git(self, *arguments: str) -> str:
        command = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", *arguments]
        done = subprocess.run(command, cwd=self.root, env=self._env, capture_output=True, check=False)
        return done.stdout.decode(errors="replace")

    def check(self) -> tuple[list[Row], float]:
        """Return the findings of `memorybot check`, and the seconds that it took."""
        start = time.perf_counter()
        command = [sys.executable, "-m", "memorybot", "-C", str(self.root), "check", "--json"]
        done = subprocess.run(command, env=self._env, capture_output=True, check=False)
        if not done.stdout:
            sys.exit(done.stderr.decode())
        return json.loads(done.stdout)["findings"], time.perf_counter() - start

    def check_with(self, seed: Seed) -> list[Row]:
        """Return the findings once the seed's changes are committed, and then undo those."""
        for path, text in seed.changes.items():
            if text is None:
                self.git("rm", "-q", "--", path)
            else:
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)  # `git rm` takes an emptied one.
                (self.root / path).write_bytes(text)
                self.git("add", "--force", "--", path)
        tree = self.git("write-tree", "--missing-ok").strip()
        self.git("reset", "-q", "--soft", self.git("commit-tree", "-p", "HEAD", "-m", "Seed", tree).strip())
        findings, _ = self.check()
        self.git("restore", "--source", self.commit, "--staged", "--worktree", "--", *seed.changes)
        self.git("reset", "-q", "--soft", self.commit)
        return findings


def is_about(row: Row, finding: Row) -> bool:
    """Return whether a label is for this finding. It may give more or less: `.NET 9` or `9`, `npx jest` or `jest`."""
    ours, theirs = (side["reference"].strip("/") for side in (row, finding))
    is_same_line = (row["file"], row["line"]) == (finding["file"], finding["line"])
    return is_same_line and (ours in theirs or theirs in ours)


def score(findings: list[Row], rows: list[Row], details: list[str]) -> Counter[str]:
    """Count the findings by label, and the labelled lines that were found. `details` gains what is amiss."""
    counts = Counter(findings=len(findings))
    for finding in findings:
        label = next((row["label"] for row in rows if is_about(row, finding)), "unlabelled")
        counts[label] += 1
        details += [f"{label}: {finding['file']}:{finding['line']} {finding['message']}"] * (label != "stale")
    flagged = {(finding["file"], finding["line"]) for finding in findings}
    stale = {(row["labels"], row["file"], row["line"]): row for row in rows if row["label"] == "stale"}
    for (labels, file, line), row in stale.items():
        is_found = (file, line) in flagged
        for group in (labels, *([f"{labels}, {row['kind']}"] if "fix_commit" in row else [])):
            counts.update({f"lines of {group}": 1, f"found of {group}": is_found})
        if "fix_commit" in row:
            counts.update(fixes=1, found=is_found)
        details += [f"missed: {file}:{line} {row['reference']}"] * (not is_found)
    return counts


def score_seed(seed: Seed, findings: list[Row], details: list[str]) -> Counter[str]:
    on_line = (
        finding for finding in findings if (finding["file"], finding["line"]) == (seed.file, seed.line)
    )
    hits = [finding for finding in on_line if seed.name in finding["reference"]]
    if not hits:
        details.append(f"missed {seed.kind}: {seed.file}:{seed.line} {seed.name}")
    fix = hits[0]["fix"] if hits else None
    is_fixed = bool(fix and seed.successor and fix.endswith(seed.successor))
    return Counter(seeded=1, found=bool(hits), fixed=is_fixed, misfixed=bool(fix) and not is_fixed)


def main() -> None:
    arguments = parse_arguments()
    rows = [
        {"label": "stale", "labels": path.stem} | json.loads(line)
        for path in arguments.labels
        for line in path.read_text(encoding="utf-8").splitlines()
    ]
    rows = [row for row in rows if row["repo"] in (arguments.only or [row["repo"]])]
    total: Counter[str] = Counter()
    seeded: dict[str, Counter[str]] = defaultdict(Counter)
    print(
        f"{'repository':<42}{'files':>7}{'commits':>9}{'findings':>10}{'right':>7}{'wrong':>7}{'fixes':>9}{'seconds':>9}"
    )
    for repository, commit in sorted({(row["repo"], row["commit"]) for row in rows}):
        owner, name = repository.split("/")
        details: list[str] = []
        with tempfile.TemporaryDirectory() as scratch:
            checkout = Checkout(Path(scratch), arguments.clones.format(owner=owner, name=name), commit)
            runs = [checkout.check() for _ in range(arguments.runs)]
            its_rows = [
                row for row in rows if (row["repo"], row["commit"]) == (repository, commit) and "line" in row
            ]
            counts, files = score(runs[0][0], its_rows, details), checkout.git("ls-files").splitlines()
            for seed in seeds(checkout.root, files, checkout.git, arguments.seeds):
                seeded[seed.kind].update(score_seed(seed, checkout.check_with(seed), details))
            commits = int(checkout.git("rev-list", "--count", commit))
        total.update(counts)
        seconds = statistics.median(seconds for _, seconds in runs)
        print(
            f"{repository:<42}{len(files):>7,}{commits:>9,}{counts['findings']:>10}{counts['stale']:>7}{counts['fine']:>7}"
            f"{counts['found']:>6}/{counts['fixes']:<2}{seconds:>9.2f}"
        )
        for line in details if arguments.details else ():
            print(f"    {line}")
    print(f"\nOf {total['findings']} findings, {total['stale']} are labelled stale and {total['fine']} fine.")
    for group in sorted(key.removeprefix("lines of ") for key in total if key.startswith("lines of ")):
        print(f"{group}: {total[f'found of {group}']} of {total[f'lines of {group}']} stale lines found")
    for kind, counts in seeded.items():
        print(
            f"{kind}: {counts['found']} of {counts['seeded']} found,"
            f" {counts['fixed']} with the right fix, {counts['misfixed']} with a wrong one"
        )


if __name__ == "__main__":
    main()
