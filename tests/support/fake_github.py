"""GitHub's pull request API, with state, over a real bare repository."""

from base64 import b64decode, b64encode
from urllib.parse import parse_qs, urlencode, urlsplit

from nacl.public import PrivateKey, SealedBox

from tests.support.project import git
from tests.support.server import JsonServer


def _invalid(message):
    return 422, {"message": "Validation Failed", "errors": [{"resource": "PullRequest", "message": message}]}


class FakeGitHub(JsonServer):
    name = "example/orchard"
    token = "the-right-token"

    def __init__(self, bare):
        self.bare = bare
        self.private = True
        self.allows_drafts = True
        self.refusal = None
        self.loses_next_reply = False
        self.pulls = []
        self.secrets = {}
        self._secrets_key = PrivateKey.generate()

    def git(self, *arguments):
        return git(self.bare, *arguments)

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def add_pull(self, branch, repository=name, **fields):
        number = len(self.pulls) + 1
        pull = {
            "number": number,
            "url": f"{self.url}/repos/{self.name}/pulls/{number}",
            "html_url": f"{self.url}/{self.name}/pull/{number}",
            "state": "open",
            "merged_at": None,
            "body": "",
            "head": {"ref": branch, "repo": {"full_name": repository}},
        }
        self.pulls.append(pull | fields)
        return self.pulls[-1]

    def tick(self, proposal_id, mark="x"):
        """As in a browser, which also turns line ends into CRLF."""
        lines = self.pulls[-1]["body"].splitlines()
        marker = f"<!-- memorybot:{proposal_id} -->"
        self.pulls[-1]["body"] = "\r\n".join(f"- [{mark}{x[4:]}" if marker in x else x for x in lines)

    def squash(self):
        pull = self.pulls[-1]
        tree = self.git("merge-tree", "--write-tree", "main", pull["head"]["ref"])
        self.git(
            "update-ref", "refs/heads/main", self.git("commit-tree", "-p", "main", "-m", "Squashed", tree)
        )
        self.git("update-ref", "-d", f"refs/heads/{pull['head']['ref']}")
        pull.update(state="closed", merged_at="2026-01-01T00:00:00Z")

    def handle(self, method, path, headers, body):
        if headers["Authorization"] != f"token {self.token}":
            return 401, {"message": "Bad credentials"}
        url = urlsplit(path)
        if not url.path.startswith(f"/repos/{self.name}"):
            return 404, {"message": "Not Found"}
        match method, url.path.split("/")[4:]:
            case "GET", []:
                address = f"{self.url}/repos/{self.name}"
                return 200, {
                    "url": address,
                    "full_name": self.name,
                    "private": self.private,
                    "default_branch": "main",
                }
            case "GET", ["pulls"]:
                return self._list({key: values[0] for key, values in parse_qs(url.query).items()})
            case "POST", ["pulls"]:
                return self._create(body)
            case "GET" | "PATCH", ["pulls", number]:
                self.pulls[int(number) - 1].update(body or {})
                return 200, self.pulls[int(number) - 1]
            case _, ["actions", "secrets", *name]:
                return self._secret(method, name, body)
        raise AssertionError(f"unexpected request: {method} {path}")

    def _secret(self, method, name, body):
        if self.refusal:
            return 403, {"message": self.refusal}
        if method == "PUT":
            self.secrets[name[0]] = (
                SealedBox(self._secrets_key).decrypt(b64decode(body["encrypted_value"])).decode()
            )
            return 201, {}
        if name == ["public-key"]:
            return 200, {"key_id": "1", "key": b64encode(bytes(self._secrets_key.public_key)).decode()}
        return 200, {"total_count": len(self.secrets), "secrets": [{"name": each} for each in self.secrets]}

    def _list(self, query):
        def wanted(pull):
            label = f"{pull['head']['repo']['full_name'].split('/')[0]}:{pull['head']['ref']}"
            return query.get("state", "open") in ("all", pull["state"]) and query.get("head", label) == label

        found = [pull for pull in reversed(self.pulls) if wanted(pull)]
        page, size = int(query.get("page", 1)), int(query.get("per_page", 30))
        onward = f'<{self.url}/repos/{self.name}/pulls?{urlencode(query | {"page": page + 1})}>; rel="next"'
        return (
            200,
            found[(page - 1) * size : page * size],
            {"Link": onward} if len(found) > page * size else {},
        )

    def _create(self, request):
        head, base = request["head"], request["base"]
        if self.refusal:
            return 403, {"message": self.refusal}
        if not {head, base} <= set(self.branches()):
            return _invalid("head or base is invalid")
        if self.git("rev-list", "--count", f"{base}..{head}") == "0":
            return _invalid(f"No commits between {base} and {head}")
        if any(pull["state"] == "open" and pull["head"]["ref"] == head for pull in self.pulls):
            return _invalid(f"A pull request already exists for example:{head}.")
        if len(request["body"]) > 65_536:
            return _invalid("Body is too long (maximum is 65536 characters)")
        if request.get("draft") and not self.allows_drafts:
            return _invalid("Draft pull requests are not supported in this repository.")
        fields = {"title": request["title"], "body": request["body"], "draft": request.get("draft", False)}
        pull = self.add_pull(head, base={"ref": base}, **fields)
        if self.loses_next_reply:
            self.loses_next_reply = False
            return 502, {"message": "Server Error"}
        return 201, pull
