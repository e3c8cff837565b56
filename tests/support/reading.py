"""Fetches what memorybot made of transcripts."""

from tests.support.project import cli_json


def turns_in(path):
    return [turn["text"] for session in cli_json("inspect", path) for turn in session["turns"]]


def turns(transcript):
    return turns_in(transcript.save().path)


def stored(project, kind="human", columns="text"):
    rows = project.sql(f"SELECT {columns} FROM events WHERE kind = '{kind}' ORDER BY rowid")
    return rows if "," in columns else [value for (value,) in rows]


def collected(project, *arguments):
    project.cli("collect", *arguments)
    return stored(project)
