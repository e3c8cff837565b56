"""The repository's Actions secrets."""

from memorybot.github.connection import GitHub


def has_secret(github: GitHub, name: str) -> bool:
    with github.explained():
        return any(secret.name == name for secret in github.repository.get_secrets())


def set_secret(github: GitHub, name: str, value: str) -> None:
    with github.explained():
        github.repository.create_secret(name, value)
