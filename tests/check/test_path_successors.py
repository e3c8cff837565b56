"""Which deleted files and folders have a successor that is sure enough for a fix."""

from tests.support.checking import findings

LICENCE = "".join(f"# Copyright clause {word}: all rights are reserved to growers.\n" for word in "abcdefgh")
MANIFEST = '{\n"name": "%s",\n"main": "dist/out.js",\n"license": "ISC",\n"sideEffects": false,\n"files": ["dist"]\n}\n'
SHELL = "#!/usr/bin/env bash\nset -euo pipefail\n"
DOUBT = None
BODY = "".join(f"row_{number} = {number}\n" for number in range(12))


def django_app(name):
    return {
        f"{name}/__init__.py": "",
        f"{name}/migrations/__init__.py": "",
        f"{name}/admin.py": "from django.contrib import admin\n\n# Register your models here.\n",
        f"{name}/views.py": "from django.shortcuts import render\n\n# Create your views here.\n",
    }


def move(old, new, text, is_plain=True):
    return old, {old: text}, {new: text}, new if is_plain else DOUBT


# What the line names, the files before and after one commit, and the fix.
CASES = [
    move("a/wasp.py", "a/invoice.py", "", False),
    move("a/spray.sh", "a/backup.sh", SHELL + "echo TODO\n", False),
    move("a/export_csv.py", "a/export_pdf.py", "def main():\n    raise NotImplementedError\n", False),
    move("a/mill.ts", "a/gate.ts", "export {};\n", False),
    ("a/hive.py", {"a/hive.py": LICENCE + "bees = 4\n"}, {"a/tax.py": LICENCE + "rate = 9\n"}, DOUBT),
    ("a/cider/", {"a/cider/__init__.py": ""}, {"a/payroll/__init__.py": ""}, DOUBT),
    ("a/seeds/", {"a/seeds/.gitkeep": ""}, {"a/reports/.gitkeep": ""}, DOUBT),
    (
        "a/seeds/",
        {"a/seeds/.gitignore": "*\n!.gitignore\n"},
        {"a/bills/.gitignore": "*\n!.gitignore\n"},
        DOUBT,
    ),
    ("a/vat/", {"a/vat/package.json": MANIFEST % "vat"}, {"a/map/package.json": MANIFEST % "map"}, DOUBT),
    ("a/auth/utils.py", {"a/auth/utils.py": BODY}, {"a/pay/utils.py": "rate = 9\n"}, DOUBT),
    (
        "a/kit/",
        {f"a/kit/{name}.py": name for name in "xyz"},
        {f"a/{name}/{name}.py": name for name in "xyz"},
        DOUBT,
    ),
    # It is the same file, in another use.
    move("a/secrets.yml", "a/secrets.example.yml", BODY, False),
    move("a/run.sh", "a/run.py", BODY, False),
    move("a/seed.js", "a/fixtures/seed.js", BODY, False),
    move("a/plan.md", "a/archive/plan.md", BODY, False),
    move("a/mill.py", "a/mill_legacy.py", BODY, False),
    ("a/mill/", {"a/mill/x.py": BODY}, {"a/deprecated/mill/x.py": BODY}, DOUBT),
    move("a/till.py", "graveyard/till.py", BODY, False),
    # The content tells.
    move("a/deploy.sh", "a/ship.sh", SHELL + "rsync -a dist/ farm:/srv\n"),
    move("a/dates.py", "a/clock.py", "def parse_date(text):\n    return text\n"),
    move("a/kit/utils.py", "a/box/utils.py", "LIMIT = 3\n"),
    move("a/old.py", "a/new.py", "sow = 1\n"),
    move("a/setup.sh", "a/bootstrap.sh", SHELL + "npm ci\n"),
    # The names tell.
    move("a/spray.sh", "a/spray-trees.sh", SHELL),
    move("a/kit/wasp.py", "a/box/wasp.py", ""),
    move("a/Dockerfile", "a/docker/Dockerfile", "FROM scratch\n"),
    ("a/seeds/", {"a/seeds/.gitkeep": ""}, {"a/var/seeds/.gitkeep": ""}, "a/var/seeds/"),
    ("a/shop/", django_app("a/shop"), django_app("a/farm_shop"), "a/farm_shop/"),
    # The rest of the folder tells.
    *(
        (
            f"a/shop/{rest}",
            django_app("a/shop") | {"a/shop/till.py": "pass\n"},
            django_app("a/store") | {"a/store/till.py": "pass\n"},
            f"a/store/{rest}",
        )
        for rest in ("", "admin.py", "migrations/")
    ),
    # The callers tell.
    (
        "a/spray.sh",
        {"a/spray.sh": SHELL, "a/ci.yml": "run: a/spray.sh --rows\n"},
        {"a/mist.sh": SHELL, "a/ci.yml": "run: a/mist.sh --rows\n"},
        "a/mist.sh",
    ),
]


def placed(number, text):
    """Each case has a folder of its own."""
    return text and text.replace("a/", f"case{number}/", 1)


def test_only_a_plain_rename_gives_a_fix(bare_project):
    rules = "".join(f"- See `{placed(number, case[0])}`.\n" for number, case in enumerate(CASES))
    before, after = (
        [
            {placed(number, path): placed(number, text) for path, text in case[side].items()}
            for number, case in enumerate(CASES)
        ]
        for side in (1, 2)
    )
    kept = {f"case{number}/kept.txt": "" for number in range(len(CASES))}
    bare_project.commit(
        {"AGENTS.md": rules} | kept | {path: files[path] for files in before for path in files}
    )
    for old, new in zip(before, after, strict=True):
        for path in old:
            (bare_project.root / path).unlink()
        bare_project.commit(new)

    fixes = {finding.reference: finding.fix for finding in findings(bare_project)}
    expected = {placed(number, case[0]): placed(number, case[3]) for number, case in enumerate(CASES)}
    assert not (wrong := fixes.items() ^ expected.items()), "\n".join(sorted(map(str, wrong)))
