"""Lists where credentials stand: beside a label, after a command's flag, or in a known form.

All but the flags are matched against text in lower case.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from memorybot.redact import values
from memorybot.shell import word_set

# What a label's value may be. A password can be plain words, a token can be one in configuration,
# a PIN is digits, and a key must look random. Near a "sign-in" label, only what looks like a password counts.
Kind = Literal["password", "token", "pin", "key", "sign-in"]

SEED_PHRASES = (
    "mnemonic",
    "seed phrase",
    "seed words",
    "wallet seed",
    "recovery phrase",
    "secret phrase",
    "助记词",
)
# A label ends a name, as in `DB_PASSWORD` and `clientSecret`. A space stands for a space, `_`, `-` or nothing.
_LABELS: dict[Kind, dict[str, str]] = {
    "password": {
        "English": "password, passwd, pass phrase, passcode, pass, pwd, pw, pswd, p/w, psw, psk, pre shared key",
        "Settings": "masterauth, authtok, community string, wifi key, wpa key",
        "Wallets": ", ".join(SEED_PHRASES),
        "Germanic": "passwort, kennwort, wachtwoord, lösenord, losenord, passord, adgangskode, kodeord",
        "Romance": "mot de passe, mdp, contraseña, contrasena, contrasenya, clave, senha, palavra passe, parola",
        "Slavic": "пароль, парол, лозинка, hasło, haslo, heslo, geslo, lozinka",
        "Other European": "salasana, jelszó, jelszo, parool, parolă, slaptažodis, κωδικός, şifre, şifresi, sifre",
        "East Asian": "密码, 密碼, 口令, パスワード, パスフレーズ, 비밀번호, 비번, 패스워드, 암호",
        "South Asian": "पासवर्ड, পাসওয়ার্ড, รหัสผ่าน, mật khẩu, mat khau, kata sandi, sandi, kata laluan",
        "West Asian": "كلمة المرور, كلمة السر, رمز عبور, گذرواژه, סיסמה, סיסמא",
    },
    "token": {
        "English": "secret, token, api key, secret key, access key, private key, auth key, app key, master key,"
        " signing key, encryption key, license key, licence key, account key, subscription key, client key",
        "Others": "geheimnis, jeton, secreto, segredo, segreto, токен, секрет, 令牌, 密钥, 秘钥, 金鑰, トークン, 토큰",
    },
    "pin": {
        "English": "pin, pin code, pin number, otp, cvv, cvc, security code, access code,"
        " door code, verification code, 2fa code",
        "Others": "geheimzahl, пин, 暗証番号, 验证码",
    },
    "key": {
        "English": "key, auth, authorization, bearer, credential, cred, webhook, salt, pepper, dsn, sig,"
        " signature, hmac, pat, jwt, totp, app id, cookie, license, recovery code, recovery codes, backup codes",
        "Others": "schlüssel, sleutel, nyckel, clé, chave, chiave, klucz, anahtar, anahtar\u0131, ключ, キー, 키",
    },
    "sign-in": {
        "English": "login, log in, logon, sign in, creds, credentials, username, sudo",
        "Others": "zugangsdaten, identifiants, credenciales, credenciais, логин, 账号, ログイン",
    },
}
LABELS = {label: kind for kind, rows in _LABELS.items() for row in rows.values() for label in row.split(", ")}
# Names that end like a label and are none, written without separators.
NO_LABELS = tuple(
    word_set(
        "bypass compass surpass getpass askpass twopass multipass singlepass renderpass oldpwd enclave nexttoken"
        " pagetoken continuationtoken cancellationtoken pullsecret existingsecret"
    )
)
# These may follow a label in a name that still holds the secret. After any other, as in `password_file`, it does not.
NAME_ENDINGS = word_set(
    "value data base hash plain text raw str string b hex enc encoded old new current confirm confirmation"
    " prod production staging stage dev test qa uat live local db admin root user"
)
# What stands between a label and its value in a sentence.
LINKS = word_set(
    "is s was to ist lautet war est es é è e er är on jest je это - \u2013 \u2014 -> → adalah là"
    " 是 为 為 は 는 은 هي היא है คือ"
)
# What starts "for the staging database" in "the password for the staging database is".
OWNERS = word_set("for of on to i c für vom de du del do da di van voor")

# The flags whose value is a password. One that ends in "+" has its value attached, and one in ":" has `user:password`.
PASSWORD_FLAGS = {
    "mysql mysqldump mysqladmin mysqlimport mysqlsh mariadb mariadb-dump 7z 7za rar unrar": "-p+",
    "mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell influx": "-p",
    "sshpass login useradd usermod twine rabbitmqadmin": "-p",
    "sqlcmd osql bcp isql zip unzip ipmitool mosquitto_pub mosquitto_sub": "-P",
    "redis-cli valkey-cli redis-benchmark": "-a",
    "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd add-generic-password": "-w",
    "unlock-keychain create-keychain psexec evil-winrm rdesktop xfreerdp signtool": "-p /p",
    "snmpwalk snmpget snmpset": "-c -A -X",
    "curl wget etcdctl lftp": "-u: --user: --proxy-user:",
    "http https xh ab": "-a: -A: --auth:",
    "openssl": "-k",
    "ssh-keygen": "-N -P",
    "secret": "-b --body --value --secret-string",
}

# A quoted value, or one word. The last group that matches is the value.
QUOTED = r"""\\?"(?P<double>[^"\n]{1,400}?)\\?"|'(?P<single>[^'\n]{1,400})'|“(?P<curly>[^”\n]{1,400})”"""
VALUE = rf"""(?:{QUOTED}|`(?P<ticked>[^`\n]{{1,400}})`|["'`]?(?P<bare>[!#-&(-_a-~À-ɏ]{{1,200}}+))"""
_STRING = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[\w.$]{1,60})"""
_LINE = r"[^\n]{0,200}?"
_WORD = r"[^\s\"'`]{1,200}"
_USER = r"[\w.@+\\-]{1,64}+"


@dataclass(frozen=True)
class Form:
    """A known form of credential. `rest` is matched after any of the `openings`, and `accept` judges its last group."""

    name: str
    openings: str
    rest: str
    accept: Callable[[str], bool] = values.is_literal

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.rest)


FORMS = (
    # Addresses and connection strings.
    Form(
        "URL with a password", "://", r"[^\s/:]{0,100}+:(?!\d+[/?])(?P<value>[^\s\"'`]{1,300})@(?=[\w\[$<{])"
    ),
    Form("URL with a token", "://", r"(?P<value>[^\s/:@]{1,300}+)(?::[\w-]{0,20})?@", values.is_key),
    Form(
        "URL whose path is a key",
        "infura.io, alchemy.com, alchemyapi.io, quiknode.pro, ankr.com, chainstack.com, hc-ping.com, ://hooks.,"
        " /webhook, /hooks, api.telegram.org, ifttt.com, /invite, /ping, /token, /key, /reset",
        r"[^\s\"'`]{0,200}?[/:](?P<value>[\w-]{20,200}+)/?(?![\w/:@-])",
        values.is_key,
    ),
    Form("Signed URL", "?code=, &code=", r"(?P<value>[^\s&\"'`]{1,400})", values.is_key),
    Form(
        "Oracle",
        "sqlplus, sqlldr, expdp, impdp, rman target, oracle:thin:, oracle:oci:, userid=",
        rf"(?: -\w{{1,9}})? ?[\"']?\w{{1,40}}/(?:{QUOTED}|(?P<value>[^\s\"'`]{{1,100}}(?=@)|[^\s\"'`]{{1,100}}))",
    ),
    Form("Oracle session", "connect , conn ", r"\w{1,40}/(?P<value>[^\s\"'`]{1,100})@\w"),
    # Headers.
    Form(
        "Authorization",
        "authorization",
        r"""[\\"'\]]{0,3} ?[:=,] ?[\\"']{0,2}(?:bearer|basic|token|apikey|bot|ssws) (?P<value>[^\s"'`\\]{1,4000})""",
    ),
    Form(
        "Cookie",
        "cookie: ",
        r"""[\w.-]{1,80}=(?P<value>[^\s"'`;]{1,4000}(?:; [\w.-]{1,80}=[^\s"'`;]{1,4000}){0,30})""",
    ),
    Form(
        "A session's cookie", "sessionid=, sessid=, .sid=", r"(?P<value>[\w%.]{16,400}+)(?!-)", values.is_key
    ),
    # Commands that take a password by position, or on their input.
    Form(
        "Piped to a command",
        "echo , printf ",
        rf"(?:-n |['\"]%s['\"] )?{VALUE} ?\| ?"
        rf"(?:sudo -k?s|(?:sudo )?\w{{0,3}}passwd"
        rf"|{_LINE}(?:-stdin|secret (?:set|put|create)|kinit|passphrase-fd|cryptsetup))",
    ),
    Form("Given as input", "sudo -s, -stdin, passwd, kinit", rf"{_LINE}<<< ?{VALUE}"),
    Form(
        "htpasswd",
        "htpasswd -",
        rf"(?=\w{{0,5}}b)(?:\w{{0,5}}n\w{{0,5}}|\w{{1,6}} \S{{1,200}}) \S{{1,64}} {VALUE}",
    ),
    Form(
        "A new user", "rabbitmqctl add_user, rabbitmqctl change_password, net user", rf" \S{{1,64}} {VALUE}"
    ),
    Form("A Windows share", "net use ", rf"{_LINE}/user:\S{{1,80}} {VALUE}"),
    Form("A Samba share", "smbclient, rpcclient", rf"{_LINE} -u ?{_USER}%(?P<value>[^\s\"'`]{{1,100}})"),
    Form("After the word for it", "nmcli , mysqladmin ", rf"{_LINE} password {VALUE}"),
    Form("A token as the argument", "vault login , vault operator unseal ", VALUE, values.is_key),
    Form("Db2", "db2 connect to ", rf"{_LINE} using {VALUE}"),
    Form("MinIO", "mc alias set ", rf"(?:\S{{1,200}} ){{3}}{VALUE}"),
    Form("A Redis user", "acl setuser ", rf"{_LINE} >(?P<value>{_WORD})"),
    Form("OpenSSL", " pass:", r"(?P<value>[^\s\"'`]{1,100})"),
    Form("PowerShell", "convertto-securestring", rf"(?: -\w{{1,20}}){{0,3}} (?:{QUOTED})"),
    Form("Redis", "> auth , redis-cli auth ", rf"(?P<value>{_USER}(?: \S{{1,100}})?)(?=\n|$)"),
    # Code.
    Form("SQL", "identified ", rf"(?:with \w{{1,40}} )?(?:by|as) (?:password )?(?:{QUOTED})"),
    Form("SQL for one user", "set password for ", rf"\S{{1,100}} ?= ?(?:password\()?(?:{QUOTED})"),
    Form(
        "SQL without quotes",
        "create user , alter user ",
        r"\S{1,64} identified by (?P<value>[^\s;'\"]{1,100})",
    ),
    Form(
        "A user and a password as arguments",
        "auth(, auth=(, auth = (, auth=[, auth: [, login(, credential(, credentials(, authentication(, authenticate(,"
        " credentials.basic(, wifi.begin(, jwt.sign(, jwt.verify(, jwt.encode(, jwt.decode(",
        rf" ?{_STRING}, ?(?:{QUOTED})",
    ),
    Form(
        "A host, a user and a password as arguments",
        "getconnection(, mysqli(, mysqli_connect(, mysql_connect(, pdo(, sequelize(, dbi->connect(",
        rf" ?{_STRING}, ?{_STRING}, ?(?:{QUOTED})",
    ),
    Form(
        "A password to hash",
        "bcrypt.hash(, hashsync(, hashpw(, password_hash(, make_password(",
        rf"b?(?:{QUOTED})",
    ),
    # Files.
    Form(
        ".netrc", "login ", rf"{_USER}\s{{1,20}}password[ \t]{{1,9}}(?P<value>\S{{1,200}})", values.is_chosen
    ),
    Form(
        "A server's or a router's settings",
        "masterauth, rocommunity, rwcommunity, enable secret, enable password, snmp-server community,"
        " key-string, crypto isakmp key",
        r" (?:\d )?(?P<value>\S{1,200})",
        values.is_chosen,
    ),
    Form(
        "A user of network equipment",
        "username ",
        r"\S{1,64} (?:privilege \d{1,2} )?(?:password|secret) (?:\d )?(?P<value>\S{1,200})",
        values.is_chosen,
    ),
    Form(
        "A hash, as in LDAP, Django and PostgreSQL",
        "{sha}, {ssha}, pbkdf2_sha256$, scram-sha-256$",
        r"(?P<value>[\w./+=$,-]{20,400})",
        bool,
    ),
    # Only key material: a header that is merely mentioned must not swallow the text after it.
    Form(
        "A private key",
        "private key-----, private key block-----",
        r"(?:\s{1,9}(?:proc-type|dek-info|version|comment): [^\n]{1,80}+){0,3}+"
        r"(?P<value>(?:(?:\s|\\[rn]){0,20}[a-z0-9+/=]{12,}+)++(?:\s\S{1,12}\s(?=-))?)",
        bool,
    ),
    # A pair in a sentence.
    Form(
        "name / password",
        "login, log in, sign in, creds, credentials, account, user/pass, user / pass, username/password",
        rf"(?=[:s]? )[^\n]{{0,80}}?[ `'\"]{_USER}[`'\"]? / {VALUE}",
        values.is_second_of_a_pair,
    ),
    Form(
        "name:password",
        "login, log in, sign in, creds, credentials, account, basic auth, auth=, user/pass,"
        " user:pass, username/password",
        rf"(?:(?=[:s]? )[^\n]{{0,80}}?[ `'\"]|(?<==)[\"']?)(?=[a-z]){_USER}[:/](?![/:])(?P<value>[^\s\"'`]{{1,100}}+)",
        values.is_password_like,
    ),
)

# These have no opening word. Each is sought throughout a text that holds its `openings`.
WORDLESS_FORMS = (
    Form(".pgpass", ":", rf":(?:\d{{4,5}}|\*):[a-z_*][\w*-]{{0,63}}:[\w.@*-]{{1,64}}:(?P<value>{_WORD})"),
    Form("Postfix", "]:", rf"\]:\d{{2,4}}[ \t]{{1,9}}{_USER}:(?P<value>{_WORD})", values.is_chosen),
    Form("Go's MySQL driver", "@", r":(?<=\w:)(?P<value>[^\s\"'`:]{1,100})@(?:tcp|unix)\("),
    Form(
        "user:password@host",
        "@",
        r":(?<=\w:)(?<!mailto:)(?<!npm:)(?P<value>(?!-)[^\s\"'`/:]{1,100})@(?!sha256)[a-z]",
        values.is_password_like,
    ),
    Form(
        "address:password",
        "@",
        r"@[\w-]{1,63}+\.[a-z.]{2,30}+(?::| / | \| )(?P<value>[^\s\"'`/<]{1,100}+)(?!/)",
        values.is_password_like,
    ),
    Form(
        "A setting of 32 hex digits, unless its name says that they are an id or a checksum",
        "=",
        r"=(?<=[a-z]=)(?<!id=)(?<!md5=)(?<!sum=)(?<!hash=)(?<!tag=)(?<!digest=)[\"']?(?P<value>[a-f\d]{32})(?![\w-])",
    ),
    Form(
        "A hash, as in htpasswd and shadow",
        "$",
        r"\$(?:[1256y][aby]?|apr1|argon2i?d?)\$(?P<value>[\w./+=$,-]{20,400})",
        bool,
    ),
)

# The scanner passes over one of these if its checksum or its length is wrong, as when it was cut short.
TOKEN_PREFIXES = (
    "mbsk1_, ghp_, gho_, ghu_, ghs_, ghr_, github_pat_, glpat-, xoxa-, xoxb-, xoxp-, xoxr-, xoxs-,"
    " sk_live_, rk_live_, sk_test_, whsec_, sk-, akia, asia, age-secret-key-"
)
