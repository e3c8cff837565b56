"""Versions, package managers and dependencies that the project has changed or dropped."""

import json

import pytest

from tests.support.checking import assert_stale, shell, stale


def package(**parts):
    return json.dumps({"name": "orchard", **parts}, indent=2)


def needs(**versions):
    return package(dependencies=versions)


# A file with a place for the version, the old version, the new one, a line, and what is reported.
VERSIONS = [
    (".nvmrc", "v%s\n", "18.19.0", "22.3.0", "Use Node.js 18.", "18 -> 22"),
    (".nvmrc", "%s\r\n", "18", "22", "`.nvmrc` pins 18.", "18 -> 22"),
    ("package.json", package(engines={"node": ">=%s"}), "18", "20", "Benötigt Node 18+.", "18 -> 20"),
    ("package.json", needs(react="^%s"), "18.2.0", "19.1.0", "We use React 18.", "18 -> 19"),
    ("package.json", needs(next="%s"), "14.2.3", "15.0.1", "- **Next.js** 14.2 with routes", "14.2 -> 15.0"),
    ("package.json", package(version="%s"), "1.4.0", "2.0.0", "- Version: 1.4.0", "1.4.0 -> 2.0.0"),
    (".python-version", "%s\n", "3.9.2", "3.12.1", "使用 Python 3.9。", "3.9 -> 3.12"),
    ("pyproject.toml", 'requires-python = ">=%s"\n', "3.9", "3.11", "Python >= 3.9", "3.9 -> 3.11"),
    ("requirements.txt", "Django==%s\n", "4.2.1", "5.1.0", "It runs on Django 4.2.", "4.2 -> 5.1"),
    ("go.mod", "module farm\n\ngo %s\n", "1.21", "1.23.1", "Use Go 1.21.", "1.21 -> 1.23"),
    ("global.json", '{"sdk": {\n"version": "%s"}}', "8.0.100", "9.0.100", "Use .NET 8.", "8 -> 9"),
    (
        "Farm.csproj",
        "<TargetFramework>net%s</TargetFramework>",
        "8.0",
        "9.0",
        "Target `net8.0`.",
        "8.0 -> 9.0",
    ),
    ("Dockerfile", "FROM golang:%s-alpine\n", "1.22", "1.24", "Built on `golang:1.22`.", "1.22 -> 1.24"),
    ("compose.yml", "db:\n  image: postgres:%s\n", "15", "17", "Data is in PostgreSQL 15.", "15 -> 17"),
    (".tool-versions", "ruby %s\n", "3.1.4", "3.3.0", "Use Ruby 3.1.", "3.1 -> 3.3"),
    ("Cargo.toml", 'rust-version = "%s"\n', "1.70", "1.80", "Use Rust 1.70.", "1.70 -> 1.80"),
    ("composer.json", '{"require": {\n"php": "^%s"}}', "8.1", "8.3", "Use PHP 8.1.", "8.1 -> 8.3"),
    ("pom.xml", "<java.version>%s</java.version>\n", "17", "21", "Use Java 17.", "17 -> 21"),
    ("mix.exs", 'elixir: "~> %s",\n', "1.14", "1.17", "Use Elixir 1.14.", "1.14 -> 1.17"),
    (".nvmrc", "%s\n", "18.1.0", "18.9.0", "Use Node 18.", None),
    (".nvmrc", "%s\n", "18", "22", "Keep 18 rows, and never use Node 18.", None),
    (".nvmrc", "%s\n", "18", "22", "We are moving from Node 18 to Node 22.", None),
    (".nvmrc", "%s\n", "20", "22", "Node 16 lacks fetch.", None),
    (".nvmrc", "%s\n", "18", "lts/*", "Use Node 18.", None),
    ("package.json", package(version="%s"), "1.4.0", "2.0.0", "Tags look like `v1.4.0`.", None),
]


@pytest.mark.parametrize(
    ("file", "text", "old", "new", "line", "expected"), VERSIONS, ids=[case[4] for case in VERSIONS]
)
def test_a_version_follows_its_manifest(bare_project, file, text, old, new, line, expected):
    bare_project.commit({"AGENTS.md": f"{line}\n", file: text % old})
    bare_project.commit({file: text % new})
    assert stale(bare_project) == ([expected] if expected else [])


def test_a_version_holds_while_a_manifest_in_reach_has_it(bare_project):
    before = {".nvmrc": "18\n", "Dockerfile": "FROM node:18\n"}
    before |= dict.fromkeys(("web/package.json", "admin/package.json"), needs(react="18.2.0"))
    cases = {
        "Use Node 18 and React 18.": [],
        "`.nvmrc` has Node 18.": ["18 -> 22"],
        ("web/AGENTS.md", "Use React 18."): ["18 -> 19"],
        ("admin/AGENTS.md", "Use React 18."): [],
    }
    assert_stale(bare_project, before, {".nvmrc": "22\n", "web/package.json": needs(react="19.0.0")}, cases)


def test_a_package_manager_is_stale_once_its_lock_file_has_made_way(bare_project):
    before = {
        "package.json": package(scripts={"sow": "drill"}),
        "package-lock.json": "{}",
        "poetry.lock": "a",
    }
    after = {"package-lock.json": None, "pnpm-lock.yaml": "b", "poetry.lock": None, "uv.lock": "c"}
    cases = {
        "Run `npm install`.": ["npm install"],
        shell("npm run sow"): ["npm run sow"],
        "Dependencies are managed with Poetry.": ["Poetry"],
        "Run `poetry run pytest`.": ["poetry run pytest"],
        "Never run `npm install`.": [],
        "Use npm or pnpm.": [],
        "Run `npm publish`, `npm install -g corepack` and `yarn why`.": [],
        "Run `npm install --global corepack`.": [],
        "The package is published to npm.": [],
    }
    assert "pnpm" in assert_stale(bare_project, before, after, cases)["npm install"]


@pytest.mark.parametrize(
    "after",
    [{"yarn.lock": "b"}, {"package-lock.json": None}, {"web/package-lock.json": None, "web/yarn.lock": "b"}],
)
def test_a_package_manager_holds_unless_it_was_replaced_here(bare_project, after):
    before = dict.fromkeys(("package-lock.json", "web/package-lock.json"), "{}")
    assert_stale(bare_project, before, after, {"Run `npm install`.": []})


def test_a_dependency_that_was_dropped_is_stale(bare_project):
    before = {
        "package.json": needs(jest="^29.1.0", moment="^2.1.0", zod="^3.1.0", **{"date-fns": "^2.0.0"}),
        "web/package.json": needs(zod="^3.1.0"),
        "requirements.txt": "flake8==6.0.0\nblack\n",
    }
    after = {"package.json": needs(vitest="^2.0.0"), "requirements.txt": "ruff\n"}
    cases = {
        "Tests use Jest.": ["Jest"],
        shell("npx jest --watch"): ["jest"],
        "Format dates with `date-fns`.": ["date-fns"],
        "Run `black .` and `flake8 src`.": ["black", "flake8"],
        "Validate with Zod. Wait a moment for the black screen.": [],
        "Do not use `moment`.": [],
    }
    assert_stale(bare_project, before, after, cases)
    bare_project.commit({"AGENTS.md": "Vitest took over from Jest.\n"})
    assert stale(bare_project) == []
