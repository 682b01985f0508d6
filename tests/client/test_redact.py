import secrets

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client.common.redact import MASK, learn, redact, redact_within
from tests.support.made_up import characters, password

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
        ("password = '{}'", "my secret little phrase"),
        ("secret: '{}'", "keyboard cat"),
        ('token: "{}"', "swordfish"),
        ("token={}", "swordfish"),
        ("Passwort: {}, Benutzer: anna", "Sonnenblume"),
        ("the key is {}", "a81bf0c2d9e7f3a81bf0c2d9"),
        ("DB_PASSWORD={}", "$O$jX2Qyn(A!11&&jE"),
        ('password: str = Field(default="{}")', "swordfish"),
        ("user, password = 'jo', '{}'", "letmein"),
        ('os.getenv("DB_PASSWORD", "{}")', "letmein"),
        ("process.env.DB_PASSWORD ?? '{}'", "letmein"),
        ('<add key="ClearTextPassword" value="{}" />', "letmein"),
        ("machine example.com login jo password {}", "letmein"),
        ("db.internal:5432:app:jo:{}", "letmein"),
        ("Cookie: theme=dark; sessionid={}", "a81bf0c2d9e7f3"),
        ("gh secret set DEPLOY --body {}", "letmein"),
        ("openssl rsa -passin pass:{} -in a.pem", "letmein"),
        ("echo {} | sudo -S true", "letmein"),
        ("htpasswd -bc users jo {}", "letmein"),
        ("| Password | {} |", "hunter22"),
        ("my password is {}.", "swordfish"),
        ("passphrase: {}", "purple monkey dishwasher lamp"),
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
        "token = nextToken(stream, 2)",
        "const token = tokens[i + 1];",
        "self.password = password",
        "password = user_input",
        "rows.filter(session_key=session_key).exists()",
        'SESSION_KEY = "_auth_user_id"',
        "connect(user=user, password=pw)",
        "{ password: hashedPassword, token: Token }",
        "privateKey: Uint8Array",
        "clientSecret: process.env.CLIENT_SECRET!,",
        "clientSecret: AUTH0_SECRET,",
        "password := r.FormValue(name)",
        "let token = self.lexer.next()?;",
        'type: "hidden" | "password" | "text"',
        'const STORAGE_KEY = "app-settings-v2"',
        "tokens.map(token => token.value)",
        "The password is hashed. The password is stored in the vault.",
        "No auth token: `bun publish` had none",
        "pin 2024 releases, and set led_pin = 13",
        "Set-Cookie: theme=dark; Path=/",
        "postgres://user:password@localhost/app",
        "test_that_a_live_connection_is_kept_open_after_a_restart",
        "-----BEGIN PRIVATE " + "KEY----- must come first",
        "Das Passwort ist falsch. Пароль не подходит. 密码错误，请重试。パスワードは必須です",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("?x=1&password=abc&user=bob", f"?x=1&password={MASK}&user=bob"),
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


IN_OTHER_WORDS = [
    "Passwort: {}",
    "Das Kennwort für die Datenbank lautet {}.",
    "DB_PASSWORT={}",
    "mot de passe\u00a0: {}",
    "Le mot de passe est « {} »",
    "La contraseña de la base de datos es {}",
    "a senha é {}",
    "la password è {}",
    "het wachtwoord is {}",
    "hasło to {}",
    "ŞİFRE: {}",
    "şifrem {}",
    "mật khẩu là {}",
    "пароль: {}",
    "Пароль от базы — {}, не теряй",
    "войди с паролем {}",
    "токен: {}",
    "密码：{}",
    "数据库密码是{}，请登录",
    "密碼為「{}」",
    "API密钥：{}。",
    "パスワードは{}です",
    "パスワード＝{}",
    "비밀번호는 {}입니다",
    "كلمة المرور: {}",
    "הסיסמה היא {}",
    "पासवर्ड {} है",
    "รหัสผ่านคือ{}",
    "password：{}",
    "pw: {}",
    "user jo, pw {}",
    "PW={}",
]
WITH_A_NUMBER = [
    "npm publish --otp {}",
    "npm publish --otp={}",
    "PIN: {}",
    "my pin is {}.",
    "the PIN {} opens it",
    "the verification code is {}",
    "验证码：{}",
    "пин-код: {}",
]


@pytest.mark.parametrize("template", IN_OTHER_WORDS)
def test_labels_are_known_in_other_languages(template):
    assert redact(template.format(password())) == template.format(MASK)


@pytest.mark.parametrize("template", WITH_A_NUMBER)
@pytest.mark.parametrize("number", ["123456", "4821"])
def test_pins_and_one_time_codes_are_masked(template, number):
    assert redact(template.format(number)) == template.format(MASK)


@pytest.mark.parametrize(
    "output",
    [
        "DB_HOST=db\r\nDB_PASSWORD={}\r\nDB_USER=app",
        "     1\tDB_HOST=db\n     2\texport DB_PASSWORD='{}'",
        "    7→  - name: DB_PASSWORD\n    8→    value: {}\n",
        "./.env:2:DB_PASSWORD={}",
        '"Env": [\n  "PATH=/usr/bin",\n  "POSTGRES_PASSWORD={}",\n]',
        '{{"stdout": "A=1\\nDB_PASSWORD={}\\nB=2"}}',
        '{{"db": {{"user": "app", "password": "{}"}}}}',
        "db:\n  password: {} # rotate it\n  user: app",
        "DATABASE_URL=postgres://app:{}@db/app",
        "Server=db;Password={};User Id=app",
    ],
)
@pytest.mark.parametrize("secret", [password(), "purple-monkey-dishwasher", "Summer2024!"])
def test_secrets_are_learnt_from_what_tools_print(output, secret):
    learn(output.format(secret))
    assert redact(f"It refuses {secret}, so I stopped.") == f"It refuses {MASK}, so I stopped."


@pytest.mark.parametrize(
    "secret", ["purple monkey dishwasher lamp", "PurpleMonkeyDishwasher", "purplemonkeydishwasher"]
)
@pytest.mark.parametrize("output", ["PASSPHRASE={}", 'password = "{}"', "password: {}"])
def test_a_passphrase_is_learnt(output, secret):
    learn(output.format(secret))
    assert redact(f"Try {secret}.") == f"Try {MASK}."


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("DB_PASSWORD={}", "postgres"),
        ("DB_PASSWORD={}", "postgres16"),
        ("DB_PASSWORD={}", "elasticsearch"),
        ("DB_PASSWORD={}", "changeme"),
        ("API_KEY={}", "your-api-key-here"),
        ("API_KEY={}", "<paste-1-key>"),
        ("DB_PASSWORD={}", "/run/secrets/db1"),
        ("SSH_KEY={}", "id_ed25519"),
        ("password: {}", "hashedPassword"),
        ("password = {}", "sha256_digest"),
        ("privateKey: {}", "Schema.Uint8ArrayFromBase64"),
        ("No auth token: `{}` had none", "bun publish"),
        ("PIN: {}", "2024"),
        ("Wrap it in <private>{}</private>", "text"),
    ],
)
def test_words_names_placeholders_and_paths_are_not_learnt(output, value):
    learn(output.format(value))
    assert redact(f"We use {value} here") == f"We use {value} here"


@pytest.mark.parametrize(
    "text",
    [
        "What does `<private>` do? Explain it.",
        "Is it `<private>` and then `</private>`, or the reverse?",
        "Try `echo <private> x` first, and tell me.",
        "```\n<private>\n```\nWhy is this not closed?",
        "How does the <private> tag work? Explain it.",
        "fn sign(key: &PKey<Private>) -> Vec<u8>",
    ],
)
def test_a_mention_of_the_private_tag_hides_nothing(text):
    assert redact(text) == text
    assert redact(f"{text} <private>Jo Bloggs</private> Thanks.") == f"{text} {MASK} Thanks."


@pytest.mark.parametrize("size", [600, 9000, 40_000, 400_000])
@pytest.mark.parametrize(
    "opening", ["token: ", "Authorization: Bearer ", "eyJhbGciOiJub25lIn0.eyJ"]
)
def test_only_a_huge_token_goes(opening, size):
    result = redact_within(f"Why is this refused? {opening}{characters(size)} Any idea?", 16_000)
    label = opening if opening.endswith(" ") else ""
    assert result == f"Why is this refused? {label}{MASK} Any idea?"


PIECES = [*"=:\"'`\\ \n,;(){}<>|-@", "password", "TOKEN", "密码", "İ", "\ud800", "://", "curl -u a"]
PIECES += ["<private>", "</private>", "hunter22", " is ", "--otp ", "4821", "²²²²", "cookie: a"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_taken_and_nothing_is_added_to_it(text):
    learn(text)
    position = 0
    for kept in redact(text).split(MASK):
        position = text.index(kept, position) + len(kept)


@pytest.mark.slow
def test_a_stored_turn_loses_its_secrets_and_nothing_else(shared, project):
    secrets = [password() for _ in IN_OTHER_WORDS]
    lines = [line.format(secret) for line, secret in zip(IN_OTHER_WORDS, secrets, strict=True)]
    for prefix in ("dckr_pat_", "glsa_", "pscale_tkn_", "sntryu_", "HRKU-", "dp.pt.", "ATATT3"):
        secrets.append(characters(64))
        lines.append(f"and {prefix}{secrets[-1]}")
    code = "token = nextToken(stream, 2)"
    shared.session(project).turn(
        "\n".join(["Why does the login fail?", *lines]),
        f"The cause was `{code}`; I fixed it and ran npm publish --otp 739184.",
        edits=["lexer.js"],
    )
    (text,) = shared.texts(project)
    assert code in text
    stored = shared.stored_bytes()
    assert not [secret for secret in [*secrets, "--otp 739184"] if secret.encode() in stored]


@pytest.mark.parametrize("middle", ["token: {}", "I wrapped nothing in `<private>`."])
def test_the_words_around_a_huge_token_or_a_mention_are_stored(shared, project, middle):
    token = characters(40_000)
    shared.session(project).turn(
        f"Why does the gateway refuse us? {middle.format(token)} It began on Monday.",
        "The cause was a header limit, which I fixed.",
        edits=["gateway.conf"],
    )
    (text,) = shared.texts(project)
    assert "Why does the gateway refuse us?" in text
    assert "It began on Monday." in text
    stored = shared.stored_bytes()
    assert token[:20].encode() not in stored
    assert token[-20:].encode() not in stored


@pytest.mark.parametrize(
    "line", ["REDIS_AUTH=Hj7{}", "SESSION_SALT=Zk3{}", "SENTRY_DSN=https://9f3a{}@o1.example.io/5"]
)
def test_other_secrets_of_a_dot_env_file_go_too(line):
    value = secrets.token_hex(5)
    assert value not in redact(line.format(value))
    assert redact("BASIC_AUTH=disabled") == "BASIC_AUTH=disabled"


@pytest.mark.parametrize(
    "command",
    [
        "cd api && http -a bob:{} example.com",
        "Run `xh -A bearer -a {} example.com`",
        "curl -sb 'lang=en; session={}' https://example.com",
        "curl https://example.com -b session={}",
    ],
)
def test_a_login_is_known_in_an_http_clients_options(command):
    assert TAIL not in redact(command.format(TAIL))


@pytest.mark.parametrize(
    "text",
    [
        "curl -b jar.txt https://example.com/c?commit=9fceb02d0ae598e95dc970b74767f19372d61af8",
        "curl localhost && gunicorn -b 0.0.0.0:80 --env SESSION_ENGINE=redis6",
        "I started the http server with `thin start -a 0.0.0.0:3000`",
        "To deploy over https run rsync -a deploy@web1:www/site ./site",
    ],
)
def test_other_programs_options_of_those_names_are_left_alone(text):
    assert redact(text) == text
