import json

import pytest

from tests.support.checking import assert_stale, findings, shell, stale


def package(name, scripts, **more):
    return json.dumps({"name": name, "scripts": scripts, **more}, indent=2)


def test_a_script_is_looked_for_where_the_command_runs(bare_project):
    tools = {"devDependencies": {"biome": "2", "typescript": "5"}}
    kept = {"weigh": "node scale.js"}
    gone = {"test": "tap", "pick": "node pick.js", "wash": "sh wash.sh", "build": "vite", "audit": "a"}
    wrappers = {"tsc": "tsc -b", "biome": "npx biome", "db:seed": "seed"}
    before = {
        "package.json": package("orchard", kept | gone | wrappers | {"lint": "eslint ."}, **tools),
        "apps/press/package.json": package("@farm/press", {"squeeze": "a", "weigh": "b", "cork": "c d"}),
        "apps/press/src/main.ts": "",
        "apps/shop/package.json": package("stall", {"squeeze": "e", "wash": "f"}),
    }
    after = {
        "package.json": package("orchard", kept | {"lint:all": "eslint .", "spec": "tap"}, **tools),
        "apps/press/package.json": package("@farm/press", {"rinse": "g"}),
        "apps/shop/package.json": package("stall", {"squeeze": "e", "wash": "f", "cork": "c d"}),
    }
    cases = {
        "Run `npm run lint` first.": ["npm run lint -> npm run lint:all"],
        "Run `CI=1 pnpm lint --fix` and `npm test`.": [
            "pnpm lint -> pnpm lint:all",
            "npm test -> npm run spec",
        ],
        "Run npm run pick daily.": ["npm run pick"],
        "Run the `db:seed` script.": ["db:seed"],
        "Run `yarn pick`, `bun pick` and `bun run build`.": ["yarn pick", "bun pick", "bun run build"],
        "Run `bun build`, `bun test`, `pnpm audit`, `bun tsc` and `yarn biome`.": [],
        "Run `npm run pick --if-present`, `npm run pick:<kind>`, and `npm run weigh`.": [],
        "Run `npm run unheard`, `pnpm unknown` and `npm run script-name`.": [],
        "If the jars change (not the lids), run `npm run pick`.": ["npm run pick"],
        "Never run `npm run pick`.": [],
        "Never skip `npm run pick`.": ["npm run pick"],
        "Do not commit until `npm run pick` passes.": ["npm run pick"],
        "Run `echo 'npm run pick'`.": [],
        shell("# npm run pick", "ls  # npm run pick"): [],
        "```js\nnpm run pick\n```": [],
        "Run `cd apps/press && npm run weigh`.": ["npm run weigh"],
        "Run `cd apps/press/src && npm run squeeze`.": ["npm run squeeze"],
        "Run `cd apps/shop && npm run squeeze`, `cd my-app && npm run pick`.": [],
        "Run `npm --prefix ../other run pick`.": [],
        shell("cd apps", "cd press", "pnpm weigh"): ["pnpm weigh"],
        shell("cd apps/press", "cd ../..", "pnpm weigh"): [],
        shell("(cd apps/press && ls)", "pnpm weigh"): [],
        shell("cd apps/press && ls", "pnpm weigh"): [],
        shell("cd apps/press", "ls", "", "pnpm weigh"): [],
        shell("cd apps/press", "pnpm -w weigh"): [],
        "Run `npm run weigh -w apps/press`.": ["npm run weigh"],
        "Run `yarn --cwd apps/press weigh`.": ["yarn --cwd apps/press weigh"],
        "Run `yarn workspace @farm/press weigh`.": ["yarn workspace @farm/press weigh"],
        "Run `pnpm --filter=press weigh`.": ["pnpm --filter=press weigh"],
        "Run `pnpm -r squeeze`, `pnpm -F stall squeeze` and `npm run squeeze`.": [],
        "Run `pnpm -r pick`.": ["pnpm -r pick"],
        "Run `pnpm -F @farm/press cork`.": ["pnpm -F @farm/press cork"],
        "Run `cd apps/press && npm run cork`.": ["npm run cork"],
        "Run `npm run wash`.": ["npm run wash"],
        "Run `npm run wash` in `apps/shop`.": [],
        "### Shop\n\nRun `npm run wash`.": [],
        "### Press\n\nRun `npm run squeeze`.": ["npm run squeeze"],
        ("apps/press/AGENTS.md", "Run `npm run squeeze`."): ["npm run squeeze"],
        ("apps/shop/AGENTS.md", "Run `npm run wash`."): [],
    }
    messages = assert_stale(bare_project, before, after, cases)
    assert messages["npm run lint"] == "`npm run lint` is now `lint:all` in `package.json`."


def test_each_runner_is_read_with_what_it_includes(bare_project):
    before = {
        "Makefile": "include mk/*.mk\nsow:\n\t$(eval A := 1)\nsure:\n\tx\nhoe:\n\thoe -a\nship-eu:\n\ty\n",
        "mk/trees.mk": "graft: sow\n\tgraft --all --slowly\n",
        "barn/Makefile": "sow:\n\tz\n",
        "barn/hay/bale.txt": "",
        "open/Makefile": "rake:\n",
        "justfile": "import 'well.just'\nalias w := water\nwater:\n  pump\nfence:\n  mend it\n",
        "well.just": "dig:\n  spade\n",
        "Taskfile.yml": "includes: {shed: ./shed}\ntasks:\n  count: {cmds: [wc]}\n",
        "shed/Taskfile.yml": "tasks:\n  lock: {cmds: [turn key]}\n  oil: {cmds: [oil]}\n",
        "mise.toml": "[tasks.mulch]\nrun = 'spread'\n[tasks.fmt]\nrun = 'f'\n",
        "mise-tasks/bees/feed.sh": "pour syrup\n",
        "barn/mise.toml": "[tasks.muck]\nrun = 'm'\n",
    }
    after = {
        "Makefile": "include mk/*.mk\nsow:\n\t$(eval A := 1)\nship-%:\n\ty\n",
        "mk/trees.mk": "graft-all: sow\n\tgraft --all --slowly\nburn:\n\tfire\n",
        "barn/Makefile": None,
        "open/Makefile": "include $(SDK)/rules.in\n",
        "justfile": "import 'well.just'\nwater:\n  pump\nhoe:\n  hoe -a\n",
        "well.just": "bore:\n  spade\ndrill:\n  spade\n",
        "Taskfile.yml": "includes: {shed: ./shed}\n",
        "shed/Taskfile.yml": "tasks:\n  shut: {cmds: [turn key]}\n  oil: {cmds: [oil]}\n",
        "mise.toml": "[tasks.fence]\nrun = 'mend it'\n",
        "mise-tasks/bees/feed.sh": None,
        "mise-tasks/hive/feed.sh": "pour syrup\n",
    }
    cases = {
        "Run `make -j4 graft`.": ["make -j4 graft -> make -j4 graft-all"],
        "Run `make sow graft V=1`.": ["graft -> graft-all"],
        "Run `make hoe`.": ["make hoe"],
        "Run `make -C barn sow` or `make sow -C barn`.": ["make -C barn sow", "make sow"],
        "Run `make ship-eu`, `make -C open rake` and `make -f other.mk graft`.": [],
        "Make sure that you just dig.": [],
        "Run `just w`, `just water` and `just dig`.": ["just w", "just dig"],
        "Run `cd barn/hay && just fence`.": ["just fence"],
        "Run `task count`, `task shed:oil`, `task shed:lock`.": [
            "task count",
            "task shed:lock -> task shed:shut",
        ],
        "Run `mise run mulch`, `mise mulch` and `mise fmt`.": ["mise run mulch", "mise mulch"],
        "Run `mise -C barn run fence`, `mise -C barn run mulch`.": ["mise -C barn run mulch"],
        "Run `mise run bees:feed`.": ["mise run bees:feed"],
    }
    messages = assert_stale(bare_project, before, after, cases)
    assert messages["make -C barn sow"] == "`make -C barn sow` is no longer defined in `barn/Makefile`."


def test_python_scripts_are_told_from_installed_programs(bare_project):
    before = """[project]
name = "cider"
[project.scripts]
cider = "cider.cli:main"
ferment = "cider.vat:main"
bottler = "cider.bottle:main"
label = "cider.label:main"
[tool.poetry.scripts]
taste = "cider.taste:main"
[tool.pdm.scripts]
skim = {cmd = "ladle -a"}
[tool.hatch.envs.default.scripts]
stir = "stir -v"
[tool.hatch.envs.cellar.scripts]
rack = "lift -v"
[tool.poe.tasks]
chill = "cool 4"
"""
    after = """[project]
name = "cider"
dependencies = ["bottler>=1", "labels"]
[tool.uv.workspace]
members = ["labels"]
[project.scripts]
brew = "cider.vat:main"
[tool.hatch.envs.default.scripts]
stir = "stir -v"
[tool.hatch.envs.cellar.scripts]
shelve = "lift -v"
"""
    cases = {
        "Run `uv run --frozen ferment`.": ["uv run --frozen ferment -> uv run --frozen brew"],
        shell("$ ferment --days 9"): ["ferment -> brew"],
        "Run `cider press` on the `cider` package.": ["cider"],
        "Run `uv run pytest`, `uv run bottler`, `uv run label` and `uv run --with ferment ferment`.": [],
        "Run `hatch run stir`, `poetry run taste` and `pdm run skim`.": ["poetry run taste", "pdm run skim"],
        "Run `hatch run cellar:stir`, `hatch run cellar:rack`.": [
            "hatch run cellar:rack -> hatch run cellar:shelve"
        ],
        "Run `uv run poe chill`.": ["poe chill"],
    }
    member = {"labels/pyproject.toml": '[project.scripts]\nlabel = "labels:main"\n'}
    assert_stale(bare_project, {"pyproject.toml": before}, {"pyproject.toml": after} | member, cases)


def test_a_task_that_went_into_an_included_makefile_is_still_there(bare_project):
    folders = ("plain", "optional", "variable", "absent", "dotted")
    before = {f"{folder}/Makefile": "sow:\n\tdrill\n" for folder in folders}
    after = {
        "plain/Makefile": "include ../mk/common.mk\n",
        "optional/Makefile": "-include ../mk/*.mk\n",
        "variable/Makefile": "ROOT := ..\ninclude $(ROOT)/mk/common.mk\n",
        "absent/Makefile": "include build-tools/rules.mk\n",
        "dotted/Makefile": "include Makefile.common\n",
        "dotted/Makefile.common": "hoe sow: seeds\n\tdrill\n",
        "mk/common.mk": "sow:\n\tdrill\n",
    }
    assert_stale(
        bare_project, before, after, {(f"{folder}/AGENTS.md", "Run `make sow`."): [] for folder in folders}
    )


def test_only_a_task_that_runs_exactly_the_same_is_the_new_name(bare_project):
    before = {"wash:pears": "tub -q -v pears", "dry": "air -q -v all", "cut": "saw"}
    after = {"wash:plums": "tub -q -v plums", "dry:all": "air -q -v all", "trim": "saw", "lop": "saw"}
    bare_project.commit(
        {"AGENTS.md": shell(*map("npm run {}".format, before)), "package.json": package("a", before)}
    )
    first = bare_project.commit({"package.json": package("a", after)})
    assert stale(bare_project) == ["npm run wash:pears", "npm run dry -> npm run dry:all", "npm run cut"]
    bare_project.commit({"package.json": package("a", {})})
    assert {(finding.fix, finding.commit) for finding in findings(bare_project)} == {(None, first)}
    bare_project.write({"package.json": "{"})
    assert stale(bare_project) == []


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_clone_without_its_history_reports_what_it_can_and_fetches_nothing(bare_project, option):
    text = "Run `npm run pick` and `npm run dry`.\n"
    bare_project.commit({"AGENTS.md": text, "package.json": package("a", {"pick": "a", "dry": "c"})})
    bare_project.commit({"package.json": package("a", {"dry": "c"})})
    clone = bare_project.clone("clone", option)
    clone.write({"package.json": package("a", {"air": "c"})})
    objects = clone.git("count-objects", "-v")
    reported = json.loads(clone.cli("check", "--json", code=1).stdout)["findings"]
    assert [(finding["reference"], finding["fix"]) for finding in reported] == [
        ("npm run dry", "npm run air")
    ]
    assert clone.git("count-objects", "-v") == objects
