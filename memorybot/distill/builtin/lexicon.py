"""The English that the builtin engine knows."""

import re


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def any_of(words: str) -> str:
    return "(?:" + "|".join(word.replace("_", " ") for word in words.split()) + ")"


# Verbs of working practice. "We always squash" is a rule; "we always return null" describes code.
PRACTICE_VERB = any_of(
    """add amend branch bump commit deploy do document edit follow force-push format import indent install
    keep lint merge mock name open pin prefer prefix publish push put rebase release require review run ship
    sign squash suffix support tag target test use write"""
)
VERB = (
    f"(?:{PRACTICE_VERB}|"
    + any_of(
        """activate ask assume avoid build bundle call catch change check clean compile confirm copy create
        declare define delete disable embed ensure execute explain export fetch file fix generate give go
        hand.edit handle hardcode ignore include introduce leave link list load log make mark mention modify move pass
        place print pull raise read rebuild recompile refer regenerate register rely remove rename reply
        report restart return reuse save send set skip sort split start stick store sync tell throw touch
        treat try update upgrade validate verify wait wrap"""
    )
    + ")"
)
# "Always show the spinner" asks for a feature, but "never show stack traces" sets a rule.
PRODUCT_VERB = any_of(
    "show display hide render return default fall appear open_the redirect retry crash fail"
)
NOT_A_VERB = any_of(
    """a about again an any at be before been but by done ever for found gave gone good got had happy has have
    heard i if in is it knew known made mind more nice not of on once or ran really said saw seen shown so that
    the there this thought to told took true false null empty up was we went when will with you written zero"""
)
PROCESS_NOUN = any_of(
    """branch(?:es)? changelogs? changesets? comments? commits? dependencies docs docstrings? documentation
    imports? migrations? prs? pull_requests? releases? secrets? tests?"""
)

WIDGET = any_of(
    "banner button dialog dropdown form header icon label menu modal page sidebar spinner tooltip"
)

FILLER = any_of(
    """actually again ah also and argh btw but by_the_way damn dude ffs fyi hey hm+ just note_that now oh ok
    okay omg one_more_thing please pls seriously so sorry thank_you thanks ugh wtf yeah yep yes"""
)
INTERJECTION = any_of("cool good great important nah nice no nope note perfect right stop wait well wrong")
SWEARING = any_of(r"the_fuck fuck(?:ing|in)? (?:god)?damn(?:ed)? freaking bloody shitty stupid ffs wtf")
INSULT = any_of("idiots? morons? assholes? dumbass shit")
HEDGE = any_of("maybe perhaps probably potentially possibly might i_guess idk not_sure i_wonder what_if")
MOMENT = any_of(
    """now first afterwards? later just still already until here anything(?!_under|_in) any_(?:files|code|changes)
    (?:is|are)_done finished"""
)

# The speaker says that what follows is meant to last.
LASTING = any_of(
    r"""from_now_on from_here_on going_forward moving_forward as_a_rule for_future_reference henceforth
    (?:one_thing_)?(?:in|for)_(?:the_)?future next_time (?:in|for)_this_(?:repo(?:sitory)?|project|codebase|monorepo)
    (?:i|we)(?:'ve|_have)?(?:_already)?_(?:told_you|keep_telling_you|said|agreed)(?:_before|_already)?(?:_that|_to)?
    how_many_times_do_i_have_to_(?:tell_you|say_it)(?:_to)?
    (?:our|the|team)_(?:rule|convention|policy)_is(?:_that|_to)? (?:(?:new|our|team)_)?(?:rule|convention)(?=:)
    (?:remember|(?:keep|bear)_in_mind)(?!_to)(?:_that|_this)? in_(?:our|the_whole)_(?:repo|project|codebase|team)
    (?:nit|note|tip|reminder)_for_(?:the_future|next_time) as_a_general_rule rule_of_thumb by_convention
    did(?:n't|_not)_(?:i|we)_(?:tell_you|say|agree)(?:_that|_to)? (?:save|add)_to_(?:your_)?memory(?=:)
    note_to_self(?=:)"""
)
# Typed in haste, or dictated: "cluade.md", "cloud md".
INSTRUCTION_FILE = (
    r"(?:(?:c[laudeo]{4,6}|ag[ents]{3,4}|gemini|skill)[. ]?md|skill|your (?:memory|instructions)"
    r"|cursor ?rules|copilot.instructions(?:\.md)?)"
)

# What reviewers tell authors always or never to do, besides VERB.
CODING_VERB = any_of(
    """annotate assert await bypass cache cast close compare concatenate construct escape expose hard-code inject
    inline instantiate interpolate leak mutate panic parameteri[sz]e quote route sanitize sanitise shell silence
    sleep specify suppress swallow unwrap vendor"""
)
# "We never log tokens" is a rule, but "we never validate input" reports a bug.
VIRTUE = any_of("annotate await escape log parameteri[sz]e quote saniti[sz]e specify validate wrap")
VICE = any_of("bypass disable expose hard-?code leak log mutate silence store suppress swallow throw")
# One of these shows that a note is about software. It takes two of the words that have an everyday sense too.
ENGINEERING = any_of(
    r"""repo(?:s|sitory)? monorepo codebase pull_requests? force.push\w* rebas\w+ squash.merg\w+ git github
    (?:to|on|into|from)_(?:main|master)(?=\W*$|_(?:branch|directly|without)|,) commit_messages? lock.?files?
    lint\w* changelogs? changesets? docstrings? (?:unit|integration|e2e|end-to-end|regression|snapshot)_tests?
    migrations? schemas? endpoints? env(?:ironment)?_var\w* feature_flags? type_(?:hints|annotations) stdout stderr
    generated_(?:files?|code) p?npm npx yarn pip uv poetry cargo gradle maven docker\w* kubectl terraform makefile
    pytest jest vitest eslint prettier ruff mypy typescript javascript python postgres\w* sqlite redis graphql
    protobuf json yaml utc"""
)
EVERYDAY_TOO = any_of(
    """branch bug build code commit config database dependenc deploy exception fixture function handler import
    librar log merg mock module packag prod(?:uction)?\\b push quer releas script secret server staging tag test"""
)

# Commands that a person types.
PROGRAM = any_of(
    r"""p?npm npx yarn bunx? deno node pip uvx? poetry pdm conda python3? pytest tox nox ruff mypy cargo go make
    just task mise nix gradlew? mvn dotnet bundle rails rake mix composer php swift xcodebuild flutter dart cmake
    ctest bazel docker kubectl helm terraform git gh turbo nx tsc alembic prisma sbt zig pre-commit"""
)
# Tools, libraries and conventions whose names are no everyday word.
TOOL = any_of(
    r"""p?npm npx yarn bun deno pip uv poetry pipenv conda cargo clippy rustfmt gofmt golangci-lint gradle maven
    bazel cmake nix docker podman kubectl helm terraform pulumi ansible argo(?:cd)? turborepo nx lerna vite webpack
    esbuild jest vitest mocha cypress playwright pytest unittest rspec minitest junit testify phpunit xunit eslint
    prettier biome oxlint ruff flake8 mypy pyright rubocop ktlint swiftlint tailwind shadcn zod redux zustand axios
    lodash prisma drizzle sqlalchemy alembic flyway pydantic httpx structlog loguru tokio serde anyhow postgres\w*
    mysql sqlite redis jira renovate dependabot changesets husky lefthook semver conventional_commits typescript
    (?:camel|pascal|snake|kebab).?case tabs utc"""
)
# What an agent should not do of its own accord.
BOLD_STEP = any_of(
    "commit force.push push merge deploy publish release amend rebase (?:open|create|make)_a_(?:pr|pull_request)"
)
OFTEN_MISTYPED = """actually automatically available changelog changeset committing components configuration database
    dependencies dependency directory documentation environment everything explicitly formatting functions
    generated implemented implementation integration migration migrations necessary production repository
    separate variables whenever""".split()  # noqa: SIM905
