"""Writes Aider's chat history."""

from pathlib import Path

from tests.support.transcripts import TranscriptWriter


class Aider(TranscriptWriter):
    """Writes one run, which is saved after those that the file held already."""

    VERSION = "0.86.2"
    RECORDS_FAILURES = False
    broken = None  # Any line is some Markdown.

    def __init__(self, home, cwd, days_ago=3, options="", started=None):
        super().__init__(home, cwd, days_ago)
        self.path = Path(cwd) / ".aider.chat.history.md"
        self._earlier = None
        self.write(f"\n# aider chat started at {started or f'{self._start.astimezone():%F %T}'}\n\n")
        self.notice(f"/usr/bin/aider {options}").notice(f"Aider v{self.VERSION}")

    def write(self, text):
        return self.raw(text.encode())

    def notice(self, text):
        return self.write(f"> {text.strip()}  \n")

    def human(self, text):
        return self.write("\n" + "".join(f"#### {line}  \n" for line in text.split("\n")))

    def interrupted(self, text):
        return self.write(f"\n{text}\n\n")

    def agent(self, text):
        return self.interrupted(text).notice("Tokens: 1k sent, 9 received.")

    def spend(self, model):
        self.notice(f"Main model: {model} with diff edit format").interrupted("Done.")
        return self.notice(
            "Tokens: 0.4k sent, 300 cache hit, 20 received. Cost: $0.01 message, $0.02 session."
        )

    def machine(self, text):
        return self.human(f"# Fix any errors below, if possible.\n\n{text}")

    def shell(self, command, output, failed=False):
        return self.human(f"/run {command}").notice(output)

    def edit(self, file):
        return self.notice(f"Applied edit to {Path(file).relative_to(self.cwd)}")

    def commit(self, sha, subject):
        return self.notice(f"Commit {sha[:7]} {subject}")

    def save_in_a_future_format(self):
        self.save(b"## Session\n\nAider v9.1.0\n\n**You:** hello\n")

    def save(self, data=None):
        if self._earlier is None:
            self._earlier = self.path.read_bytes() if self.path.exists() else b""
        return super().save(self._earlier + (self.data() if data is None else data))
