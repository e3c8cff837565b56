import json

import pytest

from memorybot.check.inventory import Inventory
from memorybot.check.references import references
from memorybot.git import Repository
from memorybot.instructions.tree import FileTree


def package(*scripts, **more):
    return json.dumps({"scripts": dict.fromkeys(scripts, "true"), **more})


FILES = {
    "package.json": package("test:unit", "lint", devDependencies={"lint-staged": "1"}),
    "packages/press/package.json": package("squeeze"),
    "packages/press/src/valve.ts": "",
    "packages/press/.gitignore": "/src/gen/\n",
    "cache/.gitignore": "*\n!.gitignore\n",
    ".gitignore": "*.local.json\nbad\\\n",
    ".claude/commands/ship.md": "",
    "docs/index.md": "",
    "scripts/prune.sh": "",
    "Makefile": "CROPS := pear \\\n plum\nharvest sow: seeds\n\techo weed: done\nship-%:\n\ttrue\n$(CROPS):\n",
    "justfile": "alias w := water\nmod barn\nrate := '1'\n@water bed='a':\n  true\n",
    "Taskfile.yml": "includes: {shed: ./shed}\ntasks:\n  graft: {aliases: [g]}\n",
    "mise.toml": "[tasks.mulch]\nalias = 'm'\n[task_config]\nincludes = ['chores.toml', 'chores']\n",
    "chores.toml": "rake = 'true'\n",
    "chores/fence/paint.sh": '#MISE alias="fp"\n',
}
FINE = [
    "Run `npm run lint`, `pnpm --filter press squeeze` and `yarn workspace press run squeeze`.",
    "Run `bun test`, `bun build`, `pnpm install`, `npm test`, `yarn tsc` and `pnpm lint-staged`.",
    "Run `npm run docs --if-present`, `npm run <script>` and `make -C ../elsewhere install`.",
    "Run `make harvest`, `make -j4 sow`, `make ship-eu` and `make plum`.",
    "Run `just w`, `just barn sweep`, `task g`, `task shed:lock` and `mise install`.",
    "Run `mise run m`, `mise run rake`, `mise run fence:paint` and `mise run fp`.",
    "Please make sure that you run just one task at a time, and use pnpm everywhere.",
    "Use `node:fs` and test:unit.",
    "Use the `test:flaky` label.",
    "Valves are in `src/valve.ts:12`, imported as `./valve.js` or `press/src/valve`.",
    "Each package has a `setup.cfg`, and tests match `src/**/*.spec.ts` or `src/<name>/index.ts`.",
    "Check `packages/press/src/gen/api.ts`, `src/keys.local.json` and `packages/press/dist/main.js`.",
    "Permissions go in `.claude/settings.json`.",
    "Import `@orchard/press/pump.js` or `lodash/fp.js`.",
    "Rebase `docs/new-intro` on `origin/main` or `release/1.2`.",
    "See https://example.com/docs/pump.md, `example.com/docs/pump.md` and `~/src/notes.md`.",
    "Keep input and/or output in CI/CD.",
    "Never use npm run deploy.",
    "Don't create `src/utils.py`, `src/misc.py` or `src/common.py`.",
    "Run `make sow` instead of `make plant`.",
    "`scripts/spray.sh` was removed.",
    "Keep one file a fruit, e.g. `src/quince.ts`.",
    "The schema is in `src/schema.sql` in the acme/cellar repo.",
    "Pages are under `shared/pages/home.tsx` and `app/(shop)/cart/page.tsx`.",
    "See [docs/gone.md](docs/index.md).",
]
LACKING = {
    "Run npm run deploy before pushing.": "npm run deploy",
    "Run `pnpm -r typecheck` first.": "pnpm -r typecheck",
    "Run `bun run test:env`.": "bun run test:env",
    "Always run test:env first.": "test:env",
    "Run make weed after a merge.": "make weed",
    "Run `just rate`.": "just rate",
    "Run `task prune`.": "task prune",
    "Run `mise run fence:mend`.": "mise run fence:mend",
    "Start with ./bootstrap.sh.": "./bootstrap.sh",
    "Check it with `python ops/audit.py --all`.": "ops/audit.py",
    "Pumps are in packages/press/src/pump.ts.": "packages/press/src/pump.ts",
    "See [the guide](docs/Index.md#start).": "docs/Index.md",
    "Never push without running `make check`.": "make check",
    "Don't forget `make check`.": "make check",
    "Open `https://example.com/ci` and run `make weed`.": "make weed",
    "Never run `make plant`, use `make check`.": "make check",
}


def inventory(project):
    return Inventory(FileTree(Repository(project.root), project.git("rev-parse", "HEAD")))


def lacking(known, line):
    return [reference.text for reference in references(line) if known.lacks(reference)]


def test_a_line_gives_its_references_in_order():
    named = references("Edit ./src/a.ts:3 and `b.py`, not `lib/`; then run `pnpm -F web run test:ui`.")
    assert [(reference.kind, reference.name, reference.expected) for reference in named] == [
        ("path", "src/a.ts", True),
        ("path", "b.py", True),
        ("path", "lib", False),
        ("task", "test:ui", True),
    ]


def test_only_what_is_surely_missing_is_lacking(bare_project):
    (bare_project.root / "shared").symlink_to("../shared")
    bare_project.commit(FILES)
    known = inventory(bare_project)
    assert {line: names for line in FINE if (names := lacking(known, line))} == {}
    assert {line: lacking(known, line) for line in LACKING} == {
        line: [name] for line, name in LACKING.items()
    }


def test_commands_of_a_runner_without_a_manifest_are_not_judged(bare_project):
    line = "Run `make check`, `npm run check`, `just check`, `task check`, `mise run check` and `check:all`."
    assert lacking(inventory(bare_project), line) == []
    bare_project.commit({"Makefile": "all:\n"})
    assert lacking(inventory(bare_project), line) == ["make check"]


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "include $(SDK)/rules.mk\nall:\n"},
        {"Makefile": "$(shell ls jobs):\n\ttrue\n"},
        {"package.json": b"\xff{"},
        {"package.json": "[]"},
        {"Taskfile.yml": "tasks: ["},
    ],
)
def test_a_manifest_that_cannot_be_read_in_full_could_define_anything(bare_project, files):
    bare_project.commit(files)
    assert lacking(inventory(bare_project), "Run `make check`, `npm run check` and `task check`.") == []


def test_history_tells_what_was_once_there(bare_project):
    bare_project.commit({"cider/vat.py": "", "package.json": package("bottle"), "Makefile": "cork:\n"})
    bare_project.git("rm", "-rq", "cider")
    bare_project.commit({"package.json": package("bottle-all"), "Makefile": "all:\n"})
    known = inventory(bare_project)
    named = references("See `cider/` and `perry/`; run `yarn bottle`, `yarn label`, `make cork`, `make cap`.")
    assert [reference.name for reference in named if known.once_had(reference)] == ["cider", "bottle", "cork"]
    assert [reference.name for reference in named if known.lacks(reference)] == [
        "cider",
        "bottle",
        "cork",
        "cap",
    ]
