import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client.redact import MASK, redact, redact_within

TAIL = "Zx9Qw7Er5Ty3Ui1Op0As2Df4Gh6Jk8LmNbVc"


@pytest.mark.parametrize(
    "prefix",
    [
        "sk-ant-api03-",
        "sk-proj-",
        "sk-",
        "sk_live_",
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "hf_",
    ],
)
def test_a_key_is_known_by_its_shape(prefix):
    assert redact(f"use {prefix}{TAIL} here") == f"use {MASK} here"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("id {}", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("jwt {}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl"),
        ("export DB_PASSWORD={} && run", "hunter"),
        ("PGPASSWORD={} psql", "swordfish"),
        ("STRIPE_KEY={}", "abcdefgh"),
        ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY"),
        ("password: {}", "swordfish"),
        ("**Password:** {}", "swordfish"),
        ('{{"api_key": "{}"}}', "two words"),
        ('{{\\"token\\": \\"{}\\"}}', "abc123"),
        ('password: str = "{}"', "swordfish"),
        ("dbPassword = '{}'", "swordfish"),
        ("token: {}", "a81bf0c2d9"),
        ("postgres://app:{}@db.internal/app", "p@ss:w0rd"),
        ("redis://:{}@cache:6379", "letmein"),
        ("https://{}@example.com/a/b.git", TAIL),
        ("curl -H 'Authorization: Bearer {}' x", "opaque"),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("curl -s -u admin:{} http://x", "letmein"),
        ("mysql -u root -p{} app", "letmein"),
        ("tool --password {} --verbose", "letmein"),
        ("tool --api-key={}", "letmein"),
        ("sshpass -p {} ssh host", "letmein"),
        ("my password is {}", "hunter2"),
        ("the password for the staging db is {}.", "Tr0ub4dor&3"),
        ("log in with password {}", "hunter2"),
        ("CREATE USER a IDENTIFIED BY '{}'", "letmein"),
        ("<password>{}</password>", "letmein"),
        ("https://hooks.slack.com/services/{}", "T000/B000/XXXX"),
        ("DB_PASSWORD_PROD={}", "swordfish"),
        ("API_KEY_STAGING={}", "swordfish"),
        ("aws configure set aws_secret_access_key {}", "wJalrXUtnFEMI"),
        ("curl https://x \\\n  -u admin:{}", "letmein"),
        ("mysql -h db \\\r\n  -p{}", "letmein"),
        ('const dbPass = "{}"', "swordfish"),
        ("Server=db;Pwd={};", "swordfish"),
        ("password={}", "Summer(2024)"),
        ("ENV API_TOKEN {}", "swordfish"),
        ("define('DB_PASSWORD', '{}');", "swordfish"),
        ("smtp://me@example.com:{}@mail.example.com", "letmein"),
        ("postgres://app:{}@db", "pa/ss9word"),
        ("Authorization: {}", "a81bf0c2d9"),
        ("Authorization: ApiKey {}", "opaque"),
        ("- name: DB_PASSWORD\n  value: {}", "swordfish"),
        ('{{"name": "DB_PASSWORD", "value": "{}"}}', "swordfish"),
        ("Here is my API key {}", "a81bf0c2d9e7f3"),
        ("Password:\n{}", "hunter2"),
        ("password: >-\n  {}", "swordfish"),
        ("the password for the staging postgres database is {}", "hunter2"),
        ("mongosh -u admin -p {}", "letmein"),
        ("DB_PASSWORD=ab'{}", "cdefg"),
        ("a <private>{}</private> b", "salary\nfigures"),
        ("a <PRIVATE>x <private>y</private> {}</Private> b", "nested"),
        ("a <private>never closed {}", "tail"),
        ("-----BEGIN RSA PRIVATE " + "KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow"),
        ("-----BEGIN PRIVATE " + "KEY-----\n{}", "MIIEow"),
    ],
)
def test_a_secret_is_known_by_its_setting(template, secret):
    result = redact(template.format(secret))
    assert MASK in result
    assert not any(word in result for word in secret.split())
    assert redact(result) == result


@pytest.mark.parametrize(
    "text",
    [
        "The password is wrong, and the token is expired.",
        "Unexpected token: identifier",
        "def login(password: str, token: str | None = None):",
        "password = os.environ['DB_PASSWORD']",
        "token = get_token()",
        "client(api_key=api_key)",
        "API_KEY=${API_KEY}",
        "max_tokens=4096 and input_tokens: 12",
        "if password == other: pass",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "git@github.com:acme/api.git and http://localhost:8123/a@b",
        "the task-runner-for-background-work-items module, risk-assessment-for-new-customers",
        "bypass=true; Fixed the password reset flow",
        "mysql -P 3306 and mkdir -p out",
        "rename token to accessToken",
        "Forgot password: users get a 500",
        "password: SecretStr,",
        "password = models.CharField(max_length=128)",
        "credentials: 'same-origin'",
        "Unexpected token: '<'",
        "--- PASS: TestLogin",
        "Tests pass: 142/142",
        "pad_token = tokenizer.eos_token",
        'PRIMARY_KEY = "id"',
        "docker run mysql:8 -p3306:3306",
        "use the --token flag",
        "task-sk-1234-fix-login-redirect",
        "ssh -i <private key> host, then check the logs",
        "PASSWORD_MIN_LENGTH=12 TOKEN_URL=https://example.com PWD=/srv/app",
        "if not password:\n    raise ValueError",
        "secret:\n  secretName: tls",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("?x=1&password=abc&user=bob", f"?x=1&password={MASK}&user=bob"),
        ("-----BEGIN PRIVATE " + "KEY----- must come first", f"{MASK} must come first"),
    ],
)
def test_what_follows_a_secret_is_kept(text, result):
    assert redact(text) == result


@given(st.integers(0, 60_000), st.integers(0, 60_000))
def test_no_cut_exposes_part_of_a_secret(before, after):
    result = redact_within(f"{'.' * before} password={TAIL} {'.' * after}", 2000)
    assert len(result) <= 2000
    assert not any(TAIL[at : at + 4] in result for at in range(len(TAIL) - 3))


def test_long_text_keeps_its_beginning_and_its_conclusion():
    result = redact_within("First. " + "word " * 1_000_000 + "Last.", 1000)
    assert result.startswith("First.")
    assert result.endswith("Last.")
