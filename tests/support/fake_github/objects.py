"""Reads and writes the objects of the bare repository."""

import os
import re
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.support.fake_github.clock import now


class Identity(NamedTuple):
    name: str
    email: str
    date: datetime

    @classmethod
    def of(cls, login, date=None):
        return cls(login, f"{login}@users.noreply.github.com", date or now())

    @classmethod
    def of_github(cls, date=None):
        return cls("GitHub", "noreply@github.com", date or now())

    @classmethod
    def parse(cls, line):
        name, email, seconds = re.match(r"(.*) <(.*)> (\d+)", line).groups()
        return cls(name, email, datetime.fromtimestamp(int(seconds), UTC))

    def __str__(self):
        return f"{self.name} <{self.email}> {int(self.date.timestamp())} +0000"


class Commit(NamedTuple):
    sha: str
    tree: str
    parents: list[str]
    author: Identity
    committer: Identity
    message: str
    signature: str | None
    payload: str

    @property
    def verified(self):
        return self.signature == _signature_for(self.payload)


def _signature_for(payload):
    """Depends on the payload, so that a signature copied to another commit is not valid."""
    digest = sha256(payload.encode()).hexdigest()
    return f"-----BEGIN PGP SIGNATURE-----\n\n{digest}\n-----END PGP SIGNATURE-----"


def _import_data(text):
    return f"data {len(text.encode())}\n{text}\n"


class Objects:
    def __init__(self, bare):
        self._bare = bare
        self._answers = {}

    def _try(self, *arguments, stdin=b"", **variables):
        return subprocess.run(
            ["git", *arguments],
            cwd=self._bare,
            input=stdin if isinstance(stdin, bytes) else stdin.encode(),
            env=os.environ | variables,
            capture_output=True,
            check=False,
        )

    def _run(self, *arguments, **options):
        done = self._try(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace")

    def _recall(self, ids, *arguments):
        """Every listing of pull requests asks the same about the same commits."""
        if arguments not in self._answers:
            answer = self._run(*arguments)
            if not all(re.fullmatch("[0-9a-f]{40}", sha) for sha in ids):
                return answer
            self._answers[arguments] = answer
        return self._answers[arguments]

    def tips(self):
        """Asked at every request, so git is spared unless it has packed the refs, or keeps them in a table."""
        heads = Path(self._bare, "refs/heads")
        if heads.is_dir() and not Path(self._bare, "packed-refs").exists():
            with suppress(OSError):  # A push is deleting one.
                files = (ref for ref in heads.rglob("*") if ref.is_file() and ref.suffix != ".lock")
                loose = {file.relative_to(heads).as_posix(): file.read_text().strip() for file in files}
                return dict(sorted(loose.items()))
        listing = self._run("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in listing.splitlines())

    def set_ref(self, ref, sha):
        self._run("update-ref", ref, sha)

    def delete_branch(self, branch):
        self._run("update-ref", "-d", f"refs/heads/{branch}")

    def kind(self, name):
        return self._try("cat-file", "-t", name).stdout.decode().strip() or None

    def tree_of(self, name):
        return self._try("rev-parse", "-q", "--verify", f"{name}^{{tree}}").stdout.decode().strip() or None

    def between(self, base, head):
        return self._recall((base, head), "rev-list", "--reverse", "--topo-order", f"{base}..{head}").split()

    def changed_lines(self, base, head):
        """Lines added and removed, for each file."""
        rows = self._recall((base, head), "diff", "--numstat", f"{base}...{head}").splitlines()
        return [[int(count.replace("-", "0")) for count in row.split("\t")[:2]] for row in rows]

    def merged_tree(self, ours, theirs):
        """None if they conflict."""
        done = self._try("merge-tree", "--write-tree", ours, theirs)
        assert done.stdout, done.stderr
        return None if done.returncode else done.stdout.decode().strip()

    def picked_tree(self, commit, onto):
        # git 2.39 cannot be told the merge base, so a stand-in for `onto` is given the right one.
        stand_in = self.write_commit(self.tree_of(onto), commit.parents, "Stand-in", commit.author)
        return self.merged_tree(stand_in, commit.sha)

    def write_blob(self, content):
        return self._run("hash-object", "-w", "--stdin", stdin=content).strip()

    def write_tree(self, base, entries):
        """`entries` are (mode, sha, path); a sha of None removes the path."""
        lines = []
        for mode, sha, path in entries:
            if sha and mode == "040000":
                lines += [f"{m} {s}\t{path}/{p}" for m, _, s, _, p in self.read_tree(sha, "-r")]
            else:
                lines.append(f"{mode} {sha}\t{path}" if sha else f"0 {'0' * 40}\t{path}")
        with TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
            self._run("read-tree", base or "--empty", **index)
            self._run("update-index", "-z", "--index-info", stdin="".join(f"{x}\0" for x in lines), **index)
            return self._run("write-tree", **index).strip()

    def read_tree(self, sha, *options):
        """Mode, type, sha, size and path of each entry."""
        rows = self._run("ls-tree", "-z", "--long", *options, sha).split("\0")[:-1]
        return [(*facts.split(), path) for facts, path in (row.split("\t", 1) for row in rows)]

    def write_commit(self, tree, parents, message, author, committer=None, signature=None):
        """With no committer, GitHub commits and signs."""
        headers = [f"tree {tree}", *(f"parent {parent}" for parent in parents), f"author {author}"]
        headers.append(f"committer {committer or Identity.of_github()}")
        if not committer:
            signature = _signature_for("\n".join([*headers, "", message]))
        if signature:
            headers.append("gpgsig " + signature.replace("\n", "\n "))
        text = "\n".join([*headers, "", message])
        return self._run("hash-object", "-w", "-t", "commit", "--stdin", stdin=text).strip()

    def read_commit(self, sha):
        text = self._recall((sha,), "cat-file", "commit", sha)
        head, _, message = text.partition("\n\n")
        headers = re.findall(r"^(\S+) (.*(?:\n .*)*)", head, re.MULTILINE)
        fields = dict(headers)
        unsigned = [f"{name} {value}" for name, value in headers if name != "gpgsig"]
        return Commit(
            sha=sha,
            tree=fields["tree"],
            parents=[value for name, value in headers if name == "parent"],
            author=Identity.parse(fields["author"]),
            committer=Identity.parse(fields["committer"]),
            message=message,
            signature=fields.get("gpgsig", "").replace("\n ", "\n") or None,
            payload="\n".join([*unsigned, "", message]),
        )

    def commit_files(self, parent, files, message, author, committers):
        """One commit for each ref in `committers`, all in one process. A text of None removes a file."""
        changes = "".join(
            f"D {path}\n" if text is None else f"M 100644 inline {path}\n{_import_data(text)}"
            for path, text in files.items()
        )
        stream = "".join(
            f"commit {ref}\nmark :1\nauthor {author}\ncommitter {committer}\n{_import_data(message)}"
            f"from {parent}\n{changes}\nget-mark :1\n"
            for ref, committer in committers.items()
        )
        return self._run("fast-import", "--quiet", stdin=stream).split()
