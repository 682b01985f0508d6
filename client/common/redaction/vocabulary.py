"""The words that label a secret, and the words that are none."""

from enum import Enum, auto


class Label(Enum):
    PASSWORD = auto()  # any word may follow
    KEY = auto()  # `api_key`, `client_secret`: nothing but a secret is called so
    TOKEN = auto()  # also a parser's token, or a compiler's pass: the value must look the part
    LOOKUP = auto()  # `stripe_key`, but also `storage_key`: the value must look random
    NUMBER = auto()  # a PIN or one-time code


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _phrases(text: str) -> list[str]:
    return [phrase.strip() for phrase in text.split(",")]


# A name is looked at only if it holds one of these.
STEMS = (
    *("pass", "pw", "secret", "token", "key", "cred", "auth", "salt", "pepper"),
    *("pin", "otp", "cvv", "cvc", "psk"),
)

LAST_WORDS = {
    **dict.fromkeys(_words("password passwd passphrase passcode pwd pw psk"), Label.PASSWORD),
    **dict.fromkeys(_words("requirepass storepass keypass sshpass masterauth"), Label.PASSWORD),
    **dict.fromkeys(_words("pass token credential credentials creds"), Label.TOKEN),
    "secret": Label.KEY,
    **dict.fromkeys(_words("key auth salt pepper"), Label.LOOKUP),
    **dict.fromkeys(_words("pin pincode otp totp cvv cvc"), Label.NUMBER),
}
# Before "key", "token" or "secret", these leave no doubt.
OF_A_SECRET = _words(
    """api access account secret private auth signing encryption master license licence app client
    bearer refresh session bot jwt webhook consumer shared admin deploy oauth personal security
    wifi"""
)
OF_A_PASSWORD = _words(
    "db database admin root user smtp mail email ftp ssh sudo mysql pg redis wifi login proxy"
)
OF_NO_SECRET = _words(
    """primary foreign sort partition cache public pub publishable idempotency max min num pad bos
    eos unk sep cls mask unexpected expected invalid wrong incorrect missing forgot forgotten reset
    change has is no use show hide require requires page cancellation continuation gpio"""
)
# After a label, these say which one it is.
WHICH_ONE = _words(
    """prod production stage staging dev test live local old new value base b hex raw plain text
    confirm confirmation"""
)
# After a label, these name something about the secret.
ABOUT_ONE = _words(
    """file path dir url uri name id ids type len length size ttl expiry expires expiration timeout
    limit count header field prefix suffix endpoint re regex pattern enabled days hours minutes
    seconds secs ms min max mode method algorithm alg hasher hashers provider backend store policy
    format version env var param error message label template lifetime age rounds required issuer
    audience scope scopes arn ref command cmd helper kind budget usage region host port user
    username source location manager encryption rotation"""
)

# In other languages. An ending may follow, as in "пароля" and "şifrem".
FOREIGN_LABELS = {
    Label.PASSWORD: _phrases(
        """passwort, kennwort, passord, mot de passe, mdp, phrase secrète, contraseña, contrasena,
        senha, palavra-passe, wachtwoord, lösenord, adgangskode, salasana, hasło, haslo, heslo,
        jelszó, lozinka, parolă, şifre, sifre, kata sandi, kata laluan, mật khẩu, mat khau, парол,
        лозинка, κωδικός, 密码, 密碼, 口令, パスワード, パスフレーズ, 合言葉,
        비밀번호, 비번, 패스워드,
        كلمة المرور, كلمة السر, رمز عبور, گذرواژه, סיסמה, סיסמא, पासवर्ड, পাসওয়ার্ড, รหัสผ่าน"""
    ),
    Label.TOKEN: _phrases(
        """schlüssel, geheimnis, clé, jeton, clave, chave, segredo, chiave, parola, sleutel, klucz,
        anahtar, токен, ключ, секрет, 密钥, 密鑰, 秘钥, 金鑰, 私钥, 令牌,
        トークン, シークレット, 秘密鍵, apiキー, アクセスキー, 토큰, 암호, 시크릿, 비밀키, api 키"""
    ),
    Label.NUMBER: _phrases(
        """verification code, security code, one-time code, 2fa code, mfa code, recovery code,
        geheimzahl, bestätigungscode, code de vérification, código de verifica, пин,
        пин-код, код подтверждения, 验证码, 驗證碼, 暗証番号, 認証コード, 確認コード, 인증번호"""
    ),
}
# What joins a label to its value in a sentence: "is", "was" and "to" in those languages.
IS_WORDS = _words(
    """is was to be ist lautet war auf est était es era é è är er on jest je este adalah là это
    на будет είναι هي هو היא"""
)
OF_WORDS = _words(
    """for of on für vom von zum zur pour de du des para del do da per di voor van för dla untuk cho
    от для к до"""
)
IS_WITHOUT_SPACES = "(?:设置为|设为|改为|改成|就是|是|为|為|は|を|는|은|가|를|คือ)"

PLACEHOLDER_WORDS = _words(
    """my the a some test testing dummy fake mock sample demo dev local default change me changeme
    changeit replace insert enter put todo foo bar baz secret secrets password passwd pass pwd token
    key api access value string text content data private sensitive super not real none empty
    invalid valid wrong bad old new x in production this stuff info"""
)
SURELY_PLACEHOLDER = _words("your here example placeholder redacted")

# Types, keywords, usual variables, and what a sentence says about a password.
NO_VALUES = _words(
    """str string int integer bytes bool boolean any none null nil undefined true false redacted
    unknown never void object number buffer text varchar char optional required await new self this
    typeof async function lambda yield return raise if else not in is are was were be been the a an
    and or to for with on at by of as from when that which it its can cannot must should will may
    only use uses used set see your my our their no yes off n/a same empty blank expired invalid
    valid missing wrong incorrect correct same-origin include omit flag option argument parameter
    value values input data result hash hashed plain args options config default password secret
    token key user users username name read write enter type stored sent saved still also just now
    there here too very weak strong long short fine ok okay good bad right secure insecure safe
    unsafe different unset shown hidden visible known given kept lost gone null public private all
    what where how why below above mandatory necessary present absent random support chosen"""
)
PROGRAMS = _words(
    "npm npx pnpm yarn bun node python bundle docker make cargo psql mysql sudo poetry rails rake"
)
# Defaults that are also the names of things, and would be missed in every later memory.
ORDINARY = _words(
    """postgres postgresql elasticsearch opensearch administrator minioadmin localstack mysql redis
    rabbitmq mariadb mongodb ubuntu python node test user admin root abc version"""
)
