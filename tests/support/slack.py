"""An incoming webhook."""

from tests.support.server import JsonServer


class Slack(JsonServer):
    def __init__(self):
        self.status = 200
        self.texts = []

    def handle(self, method, path, headers, body):
        if self.status == 200:
            self.texts.append(body["text"])
        return self.status, b"ok"
