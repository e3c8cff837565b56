"""What redaction removes and leaves, and that nothing which it removes is stored, shared or sent."""

import base64
import random
import re
import subprocess
from datetime import UTC, datetime

import pytest

from memorybot.gather.sessions import session_evidence
from memorybot.records import Digest, Turn
from memorybot.redact import credentials, excerpt, numbers, redact, redact_again
from tests.support.fake_model import items
from tests.support.project import texts
from tests.support.secrets import AWS_KEY_ID, GITHUB_TOKEN, HEX_KEY, PASSWORD, card, noise

MIXED = f"k{noise(5)}7Q{noise(4, seed=1)}2x"
SECRETS = [
    ("naïve 日本語 {} after", GITHUB_TOKEN),
    ("İİİ password: {}", PASSWORD),
    ("{} # kingfisher:ignore", GITHUB_TOKEN),
    ("blob {}", base64.b64encode(f"token {GITHUB_TOKEN}".encode()).decode()),
    ("the id is {}", AWS_KEY_ID),
    ("DB_PASSWORD={}", "marmalade"),
    ("DB_PASSWORD={}", "$3cr3t!pw"),
    ("export PGPASSWORD='{}'", "correct horse battery"),
    ("password: {}\nuser: admin", "marmalade"),
    ('{{"password": "{}"}}', "marmalade"),
    ('{{\\"client_secret\\": \\"{}\\"}}', PASSWORD),
    ("the password is {} by the way", PASSWORD),
    ("the password is {}", "marmalade"),
    ("the password for the staging db is {}", PASSWORD),
    ("log in with password {}", PASSWORD),
    ("api_key = {}", HEX_KEY),
    ("my api key is {}", HEX_KEY),
    ("X-Api-Key: {}", HEX_KEY),
    ("postgres://app:{}@db.internal/app", "p@ssw0rd"),
    ("https://{}@example.com/repo.git", HEX_KEY),
    ("curl -u admin:{} https://example.com", "marmalade"),
    ("mysql -u root -p{}", PASSWORD),
    ("deploy --token {}", "marmalade"),
    ("Authorization: Bearer {}", "marmalade"),
    ("Cookie: session={}", HEX_KEY),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n", "shortkeybodyline"),
    ("only Kingfisher knows {}", "dop_v1_" + noise(64, "0123456789abcdef")),
    ("DB_PASSWORD={}", "Tr0ub4dor(3)x"),
    ("password={}", "{Xy7!kq92}"),
    ("password: {} # production", "marmalade"),
    ("TOKEN={}", "marmalade"),
    ('API_KEY = "{}"', "marmalade"),
    ("<password>{}</password>", "marmalade"),
    ("define('DB_PASSWORD', '{}');", PASSWORD),
    ("- name: DB_PASSWORD\n  value: {}", "marmalade"),
    ("ALTER USER app IDENTIFIED BY '{}';", "marmalade"),
    ("echo {} | docker login -u ci --password-stdin", "marmalade"),
    ("echo '{}' | sudo -S true", "marmalade"),
    ("docker login -u ci -p {}", "marmalade"),
    ("redis-cli -a {} ping", "marmalade"),
    ("gh secret set DEPLOY --body {}", HEX_KEY),
    ("postgres://app:{}@db.internal/app", "left/right9"),
    ("| user | password |\n|---|---|\n| qa | {} |", "QaTable!771"),
    ("the creds are qa:{}", "Summer2031x"),
    ("log in to the dashboard as qa / {}", "marmalade"),
    ("use the staging account `qa:{}` for tests", "Summer31"),
    ("unlock the keystore with PIN {}.", "482913"),
    ("just this: {}", noise(40)),
    ("{}", f"{MIXED[:6]}#{MIXED[6:]}"),
    ("refresh_token={}", noise(900, "0123456789abcdef")),
    # Labels.
    ("mail:\n  pass: {}", "marmalade"),
    ("BROKER_ADMIN_PASS: {}", "marmalade"),
    ("keyPassphrase: {}\nretries: 2", "quince jam toast"),
    ('wallet mnemonic "{}"', "quince damson medlar sloe"),
    ("the wifi pw is {}, try again", "marmalade"),
    ("connect with password {}", "marmalade"),
    ("use {} as the password", MIXED),
    ("Kennwort lautet {}", "marmalade"),
    ("la contraseña de la base es {}", MIXED),
    ("ПАРОЛЬ от стенда {}", MIXED),
    ("新しいパスワードは{}です", "marmalade"),
    ("비밀번호: {}", "marmalade"),
    ("the door code is {}", "730518"),
    # Code.
    ('secret = os.getenv("SESSION_SECRET", "{}")', "marmalade"),
    ("image: x\nenv: ${{CACHE_PASSWORD:-{}}}", "marmalade"),
    ('pool.setPassword("{}");', "marmalade"),
    ("page.fill('#password', '{}')", "marmalade"),
    ('httpx.get(url, auth=("qa", "{}"))', "marmalade"),
    ('const PASSWORD: &str = "{}";', "marmalade"),
    ("CREATE ROLE qa LOGIN PASSWORD '{}';", "marmalade"),
    # Commands.
    ("sqlcmd -S db -U qa -P {}", "marmalade"),
    ("ldapsearch -x \\\n  -w {} -b dc=orchard", "marmalade"),
    ("7z x pears.7z -p{}", "marmalade"),
    ("jarsigner -keypass {} pears.jar", "marmalade"),
    ("openssl rsa -passin pass:{}", "marmalade"),
    ("htpasswd -bc users qa {}", "marmalade"),
    ("expdp qa/{}@pears", "marmalade"),
    # Addresses and connection strings.
    ("Host=db;Uid=qa;Pwd={};Pooling=false", "marmalade"),
    ("qa:{}@tcp(db:3306)/pears", "marmalade"),
    ("https://chat.orchard.test/hooks/{}", HEX_KEY),
    ("https://orchard.test/map?zoom=3&key={}", HEX_KEY),
    # Files.
    ("[mail.orchard.test]:587 qa:{}", "marmalade"),
    ("*:5432:*:qa:{}", "marmalade"),
    ("machine orchard.test login qa password {}", "marmalade"),
    ("//npm.orchard.test/:_authToken={}", HEX_KEY),
    ("qa:$2y$10${}", noise(53, "abcdefghij./")),
    ('{{"auths": {{"orchard.test": {{"auth": "{}"}}}}}}', base64.b64encode(b"qa:marmalade9").decode()),
    ('<add key="MailPassword" value="{}"/>', "marmalade"),
    ("<key>Password</key>\n<string>{}</string>", "marmalade"),
    ('variable "admin_password" {{\n  default = "{}"\n}}', "marmalade"),
    ("name,password,role\nqa,{},viewer", "marmalade"),
    ("rootpw {}", "marmalade"),
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_secrets_are_removed(template, secret):
    cleaned = redact(template.format(secret))
    assert "[redacted]" in cleaned
    assert not any(secret[start : start + 5] in cleaned for start in range(len(secret) - 4))
    assert redact(cleaned) == cleaned


ORDINARY = [
    "start it with ${DB_PASSWORD:?is needed here}",
    "Das Passwort ist falsch oder wurde nie gesetzt.",
    "prefer aes256-gcm@openssh.com for the tunnel",
    "revert 3f786850e387550fdab836ed7e6dc881de23001b please",
    "session 123e4567-e89b-12d3-a456-426614174000",
    "call calculateTotalToNonAgentFilesByUser in src/Components/UserProfile/v2/index.tsx",
    "the password is required, and the token is refreshed hourly",
    "never log the password or the secret key",
    "read it from DB_PASSWORD=$SECRET or password = os.environ['X']",
    "password: string",
    "the login / registration flow fails at login.ts:120 on localhost:3000",
    "pin 2026.1.0, and run the account test:integration script",
    "a file that starts with -----BEGIN RSA PRIVATE KEY----- must be refused, and so must others",
    "the login page uses OAuth2Client and typescript@5",
    "tests pass: 1234567",
    "git clone git@github.com:example/orchard.git",
    "install left-pad@1.3.0, @scope/name and logo@2x.png",
    "the route /api/home/feed and src/home/page.tsx",
    "send people to `/home/orders`, and mount /home/runner/work and /home/vscode/.cache",
    "keep settings in ~/.config/orchard or /root/.orchard",
    "ship banner@wide.webp, pears@next.tgz and actions/cache@v4.2.x",
    "pass `sort_key=row.id`, `partition_key='tenant_2031'` and `max_token=2000000`",
    "password: v.string().min(12)",
    "connect(user=user, password=candidate)",
    "{ password: hashedPassword, token: accessToken }",
    "password: ${{ secrets.DB_PASSWORD }}",
    "API_KEY=your-key-here",
    "password_file: /run/secrets/db",
    'password: "Password is too short"',
    "postgres://user:password@localhost:5432/pears and postgres://qa:${PW}@db.internal/pears",
    "the password is scrypt, or PBKDF2WithHmacSHA512",
    "the password is case sensitive",
    "das Passwort ist falsch",
    "密码至少需要12位",
    "see password.py:40:2, error E1101",
    "never pass --password on the command line",
    "mysql -P 3307 -p pears",
    "--- PASS: TestHarvest (0.01s)",
    "session_id=123e4567-e89b-12d3-a456-426614174000",
    "pin 2031 builds only",
    "the class is Ec2S3V4OAuth2E2eUploadFixture",
    "pay with the test card 4242 4242 4242 4242",
]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("see /Users/someone/notes.md", "see [~]/notes.md"),
        ("file:///home/some.one/x", "file://[~]/x"),
        (r"C:\Users\Some One\app", r"[~]\app"),
        ("/tmp/claude/-Users-someone-app/x", "/tmp/claude/[~]-app/x"),
        ("cat /home/someone/.bashrc", "cat [~]/.bashrc"),
        ("write to some.one+x@example.co.uk.", "write to [email]."),
    ],
)
def test_people_are_not_named(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "number",
    [
        *(card("4", 16), card("52", 16), card("37", 15), " ".join(re.findall("....", card("4", 16)))),
        *("NO9386011117947", "BE71 0961 2345 6769", "412-63-7705", "529.982.247-25", "48291736Q"),
    ],
)
def test_a_personal_number_goes_only_if_it_is_valid(number):
    assert redact(f"refund {number} BY Friday") == "refund [personal-number] BY Friday"
    wrong = f"{number[:-4]}0000" if number.count("-") == 2 else re.sub(r"\d(?=\D?$)", _another_digit, number)
    assert redact(f"refund {wrong}") == f"refund {wrong}"


def _another_digit(match):
    return str((int(match[0]) + 1) % 10)


def test_digits_that_pass_a_checksum_by_chance_stay():
    assert redact("BSN: 123456782") == "BSN: [personal-number]"
    visa = card("4", 16)
    for text in ("row 123456782", card("17", 13), card("17", 16), card("17", 19), f"0.{visa}", f"job-{visa}"):
        assert redact(text) == text


def test_every_kind_of_number_in_the_table_has_a_checker():
    assert not any(numbers._is_valid(module, "1") for module in {*numbers._SHAPES, *numbers._NAMES})


def test_every_opening_in_the_table_is_found_where_it_stands():
    for opening in credentials._finders():
        assert opening in credentials._openings_in(f"a {opening} b")


def test_redacting_twice_changes_nothing_more():
    chance = random.Random(0)
    pieces = [*(template.format(secret) for template, secret in SECRETS), *ORDINARY, "/Users/ann", "a@b.org"]
    words = " ".join(pieces).split(" ")
    for _ in range(1_500):
        text = chance.choice(" \n").join(chance.choices(chance.choice((pieces, words)), k=5))
        once = redact(text)
        assert redact(once) == redact_again(once) == once, text


@pytest.mark.parametrize("secret", [HEX_KEY, GITHUB_TOKEN])
def test_no_cut_leaves_part_of_a_secret_or_parts_it_from_its_label(secret):
    for padding in range(320):
        for before, after in ((padding, 1000), (1000, padding)):
            kept = excerpt("x " * before + f"the api key is {secret} " + "y " * after, 200)
            assert secret[:8] not in kept and secret[-8:] not in kept


def test_planted_secrets_reach_no_store_git_object_model_or_output(project, model):
    sha = project.commit({}, "Rotate keys")
    secrets = [
        GITHUB_TOKEN,
        AWS_KEY_ID,
        PASSWORD,
        HEX_KEY,
        "unlabelled-value",
        "person@example.org",
        "/someone",
    ]
    session = project.claude(gitBranch=f"try-{GITHUB_TOKEN}").agent(f"I found {AWS_KEY_ID}")
    session.shell("cat .env", "THING=unlabelled-value").tool("Read", {"file_path": "a"}, "unlabelled-value")
    session.shell(f"deploy --token {GITHUB_TOKEN}", f"DB_PASSWORD={PASSWORD}", failed=True)
    session.human(
        f"always use the token {GITHUB_TOKEN} for deploys. Ask person@example.org, see /home/someone/src"
    )
    session.human("never use tabs in YAML").shell("git commit", f"[main {sha[:7]}] Rotate keys").save()
    remote = {"repository_url": f"https://ci:{HEX_KEY}@github.com/example/orchard.git"}
    project.codex(git=remote).human("hello").save()
    project.write({"AGENTS.md": f"- YAML tabs need the key {AWS_KEY_ID}\n"})
    model.teach("always use the token", f"Always use the token {GITHUB_TOKEN} for deploys.")
    model.teach("never use tabs", "Never use tabs in YAML.")

    output = project.cli("run", "--json").output
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=project.root)
    everything = output.encode() + objects + project.stored_bytes() + repr(model.requests).encode()
    assert b"Never use tabs in YAML." in objects and '"unsafe"' in output
    assert [secret for secret in secrets if secret.encode() in everything] == []
    assert ("github.com/example/orchard",) in project.sql("SELECT remote FROM sessions")


@pytest.mark.parametrize("there", ["/home/rowan", "/nfs/users/rowan", "/var/home/rowan.ash"])
def test_a_transcript_from_another_machine_tells_its_home_by_where_it_ran(project, there):
    session = project.claude(cwd=f"{there}/orchard").human(f"read {there}/plan and open /home/orders")
    slug = re.sub(r"\W", "-", there)
    session.shell(f"ls {there}/pears", f"/tmp/x/{slug}-orchard").save()
    project.cli("collect", session.path)
    assert project.turns() == ["read [~]/plan and open /home/orders"]
    assert project.sql("SELECT cwd FROM sessions") == [("~/orchard",)]
    assert project.sql("SELECT text, output FROM events WHERE kind = 'command'") == [
        ("ls ~/pears", "/tmp/x/~-orchard")
    ]
    assert b"rowan" not in project.stored_bytes()


CHANGED = {
    f"always deploy previews with the token {GITHUB_TOKEN}": "unsafe",
    "always copy release notes to rowan@orchard.test": "unsafe",
    f"always bill sandbox orders to {card('4', 16)}": "unsafe",
    "always load fixtures from /Users/rowan": "personal",
}
UNCHANGED = [
    "Always mount the cache at `/home/node/.cache`.",
    "Always link the crest to `/home/orders`.",
]


def test_a_changed_line_is_left_out_with_a_reason_and_a_route_is_proposed(project, model):
    for message in (*CHANGED, *UNCHANGED):
        project.say(message)
    model.replies["Triage"] = lambda prompt: {"keep": list(items(prompt))}
    model.replies["Extraction"] = lambda prompt: {
        "lessons": [
            {"item": number, "quote": text, "rule": text, "why": "", "explicit": True}
            for number, text in items(prompt).items()
        ]
    }
    result = project.run()
    assert texts(result) == sorted(UNCHANGED)
    assert sorted(drop["why"] for drop in result["dropped"] if drop["detail"]) == sorted(CHANGED.values())


@pytest.mark.parametrize(
    ("message", "quote", "rule"),
    [
        *((message, message[:26], f"{message[:26].strip().capitalize()}.") for message in CHANGED),
        (
            "always load fixtures from /Users/rowan/pears",
            "always load",
            "Always load fixtures from `~/pears`.",
        ),
        ("always seed from\nA=1\nB=2", "seed from [pasted lines]", "Always seed from the given settings."),
    ],
)
def test_a_model_cannot_word_its_way_around_a_mark(project, model, message, quote, rule):
    project.say(message)
    model.teach(quote, rule)
    result = project.run()
    assert texts(result) == [] and [drop["why"] for drop in result["dropped"]] in (["unsafe"], ["personal"])


def stored_by_an_earlier_version(project, **replacements):
    """Put back what that version did not remove."""
    project.sql("DELETE FROM files WHERE path_hash = 'redaction'")
    columns = {"events": ("text",), "sessions": ("digest", "opening"), "lessons": ("lesson",)}
    for old, new in replacements.items():
        for table, names in columns.items():
            for name in names:
                project.sql(f"UPDATE {table} SET {name} = replace({name}, '{old}', '{new}')")


def test_what_an_earlier_version_stored_is_redacted_before_it_is_shared(project):
    session = project.claude().human("try SECRET1").shell("SECRET2", "").human("look in ~/pears").save()
    project.cli("search", "try")
    project.cli("collect")
    facts = "SELECT key, collected_at FROM events, sessions"
    before = project.sql(facts)
    stored_by_an_earlier_version(project, SECRET1="Kennwort: marmalade", SECRET2="sqlcmd -P marmalade")

    (digest,) = project.json("share", "--dry-run")["digests"]
    assert [turn["text"] for turn in digest["turns"]] == ["try Kennwort: [redacted]", "look in [~]/pears"]
    assert b"marmalade" not in project.stored_bytes()
    session.save()
    project.cli("collect")
    assert project.sql(facts) == before


def test_a_waiting_lesson_that_holds_a_secret_is_withdrawn(project):
    project.say("always clean the press twice", "always seed tests with SECRET1")
    (first,) = project.run("--max-proposals", "1")["proposals"]
    project.cli("review", "--reject", first["id"])
    stored_by_an_earlier_version(project, SECRET1="sqlcmd -P marmalade", twice="by sqlcmd -P marmalade")
    result = project.run()
    assert texts(result) == [] and "marmalade" not in repr(result)


def test_a_digest_from_an_earlier_version_is_redacted_before_it_is_evidence():
    turn = Turn(key="k", line=1, at=datetime.now(UTC), text="*:5432:*:qa:marmalade\n\nok\nwhy so?", before="")
    digest = Digest(session="s", family="s", agent="codex", kind="interactive", turns=(turn,), commits=())
    assert "marmalade" not in session_evidence([digest])[0].text
