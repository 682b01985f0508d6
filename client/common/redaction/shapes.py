"""Secrets that are known by their own shape: vendors' tokens, and private key blocks."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain

from .spans import Span, regex

_KEY_BLOCK = (
    r"-----BEGIN[ A-Z0-9_-]{0,100}?PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{0,50}-----"
    # A block that was cut off ends with its last line of base64, which may follow a line number.
    r"|(?:(?:\s|\\[rn])*+(?:\d{1,7}[\t→])?"
    r"(?:[A-Z][\w-]{2,20}: [^\n\\]*|[A-Za-z0-9+/=]{16,}|[A-Za-z0-9+/=]++(?=\r?\n|\Z)))++)"
)

_PLAIN = "[A-Za-z0-9]"
_HEX = "[0-9A-Fa-f]"
_UPPER = "[A-Z0-9]"
_URL_SAFE = "[A-Za-z0-9_=-]"
_DOTTED = r"[A-Za-z0-9_=.-]"
_BASE64 = "[A-Za-z0-9+/_=-]"

# For each vendor: its tokens' prefixes, what follows them, and the least that does. Vendors
# lengthen their tokens without notice, so there is no most.
_VENDORS = {
    "1Password": [("ops_eyJ", _BASE64, 40), ("A3-", "[A-Z0-9-]", 34)],
    "42": [("s-s4t2ud- s-s4t2af-", _HEX, 32)],
    "Adobe": [("p8e-", _URL_SAFE, 30)],
    "age": [("AGE-SECRET-KEY-1", _UPPER, 40)],
    "Alibaba": [("LTAI", _PLAIN, 16)],
    "Anthropic, OpenAI and others": [("sk-", _URL_SAFE, 20), ("sk-ant- sk-proj-", _URL_SAFE, 8)],
    "Artifactory": [("AKCp cmVmd", _PLAIN, 50)],
    "Atlassian": [("ATATT3 ATCTT3", _URL_SAFE, 60), ("ATBB", _PLAIN, 28)],
    "AWS": [("ABSK bedrock-api-key-", _BASE64, 28)],
    "Brevo": [("xkeysib- xsmtpsib-", _URL_SAFE, 60)],
    "Buildkite": [("bkua_", _HEX, 40)],
    "CircleCI": [("CCIPAT_ CCIPRJ_", _URL_SAFE, 40)],
    "Clojars": [("CLOJARS_ clojars_", _PLAIN, 50)],
    "Cloudflare": [("v1.0-", "[0-9a-f-]", 100)],
    "Databricks": [("dapi", "[0-9a-f-]", 32)],
    "Defined Networking": [("dnkey-", _URL_SAFE, 70)],
    "DigitalOcean": [("doo_v1_ dop_v1_ dor_v1_", _PLAIN, 32)],
    "Docker": [("dckr_pat_ dckr_oat_", _URL_SAFE, 20)],
    "Doppler": [("dp.pt. dp.st. dp.sa. dp.ct.", _DOTTED, 40)],
    "Dropbox": [("sl. sl.u.", _URL_SAFE, 130)],
    "Duffel": [("duffel_test_ duffel_live_", _URL_SAFE, 40)],
    "Dynatrace": [("dt0c01. dt0s01.", _DOTTED, 60)],
    "EasyPost": [("EZAK EZTK", _PLAIN, 50)],
    "Figma": [("figd_", _URL_SAFE, 36)],
    "Flutterwave": [("FLWSECK- FLWSECK_TEST- FLWPUBK- FLWPUBK_TEST-", _URL_SAFE, 12)],
    "Fly.io": [("fo1_ fm1a_ fm1r_ fm2_", _BASE64, 40)],
    "Frame.io": [("fio-u-", _URL_SAFE, 60)],
    "GitHub": [("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w", 20)],
    "GitLab": [
        ("glpat- glptt- gldt- glrt- glcbt- glffct- glft- glimt- glagent- gloas-", _DOTTED, 16),
        ("glsoat- GR1348941 _gitlab_session=", _URL_SAFE, 20),
    ],
    "GoCardless and Lob": [("live_", _URL_SAFE, 35)],
    "Google": [("AIza", _URL_SAFE, 30), ("ya29. GOCSPX-", _DOTTED, 20), ("1//0", _URL_SAFE, 40)],
    "Grafana": [("eyJrIjoi glc_ glsa_", _BASE64, 32)],
    "Groq": [("gsk_", _PLAIN, 28)],
    "Heroku": [("HRKU-", _URL_SAFE, 36)],
    "Hugging Face": [("hf_ api_org_", _PLAIN, 28)],
    "Infracost": [("ico-", _PLAIN, 32)],
    "JWT in base64": [("ZXlK", r"[\w+/=\\-]", 40)],
    "LangSmith": [("lsv2_pt_ lsv2_sk_", r"\w", 32)],
    "Linear": [("lin_api_ lin_oauth_", _PLAIN, 28)],
    "Lob": [("test_ live_pub_ test_pub_", _HEX, 31)],
    "Mailgun": [("key- pubkey-", _HEX, 32)],
    "Mapbox": [("pk. sk.eyJ", _DOTTED, 80)],
    "Meta": [("EAAM EAAC EAAG EAAB", _PLAIN, 90)],
    "Netlify": [("nfp_", _PLAIN, 32)],
    "New Relic": [("NRAK- NRII- NRJS-", _URL_SAFE, 19)],
    "Notion": [("ntn_", _PLAIN, 28), ("secret_", _PLAIN, 43)],
    "npm": [("npm_", _PLAIN, 28)],
    "NVIDIA": [("nvapi-", _URL_SAFE, 40)],
    "Octopus Deploy": [("API-", _UPPER, 26)],
    "OpenShift": [("sha256~", _URL_SAFE, 40)],
    "Perplexity": [("pplx-", _PLAIN, 32)],
    "Pinecone": [("pcsk_", r"\w", 40)],
    "PlanetScale": [("pscale_tkn_ pscale_oauth_ pscale_pw_", _DOTTED, 32)],
    "Plaid": [("access-sandbox- access-development- access-production-", "[0-9A-Fa-f-]", 36)],
    "Postman": [("PMAK-", _URL_SAFE, 50)],
    "Prefect": [("pnu_ pnb_", _PLAIN, 36)],
    "Pulumi": [("pul-", _HEX, 40)],
    "PyPI": [("pypi-", _URL_SAFE, 32)],
    "ReadMe": [("rdme_", _PLAIN, 60)],
    "Replicate": [("r8_", _PLAIN, 28)],
    "RubyGems": [("rubygems_", _HEX, 40)],
    "Scalingo": [("tk-us-", _URL_SAFE, 40)],
    "SendGrid": [("SG.", _DOTTED, 40)],
    "Sentry": [("sntrys_ sntryu_", _BASE64, 40)],
    "SettleMint": [("sm_aat_ sm_pat_ sm_sat_", _PLAIN, 16)],
    "Shippo": [("shippo_live_ shippo_test_", _HEX, 32)],
    "Shopify": [("shpat_ shpca_ shppa_ shpss_", _PLAIN, 28)],
    "Slack": [("xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs- xoxe.xox", _URL_SAFE, 8)],
    "Slack apps": [("xapp-", _URL_SAFE, 7)],
    "SonarQube": [("squ_ sqp_ sqa_", _URL_SAFE, 40)],
    "Sourcegraph": [("sgp_", r"\w", 40)],
    "Square": [("sq0atp- sq0csp-", _URL_SAFE, 22)],
    "Stripe": [
        ("sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", r"\w", 10),
        ("whsec_", _BASE64, 16),
    ],
    "Supabase": [("sbp_ sb_secret_", _URL_SAFE, 28)],
    "Tailscale": [("tskey-", _URL_SAFE, 32)],
    "Typeform": [("tfp_", _DOTTED, 40)],
    "Vault": [("hvs. hvb. hvr.", _URL_SAFE, 24)],
    "xAI": [("xai-", _PLAIN, 32)],
    "Yandex": [("AQVN", _URL_SAFE, 35), ("t1.", _DOTTED, 86)],
}

# Tokens whose prefix alone is too common, or whose mark is not at the start.
_WHOLE_SHAPES = (
    r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}\b",  # AWS
    rf"pat{_PLAIN}{{14}}\.{_HEX}{{64}}",  # Airtable
    rf"(?:sc|ext|scauth|authress)_{_PLAIN}{{5,30}}\.\w{{4,6}}\.acc[_-][\w.+/=-]{{40,}}",  # Authress
    r"[\w~.]{3}\dQ~[\w~.-]{31,}",  # Azure
    rf"4b1d(?!{_HEX}{{38}}){_PLAIN}{{38}}\b",  # ClickHouse
    rf"[ps]at\.[\w-]{{22}}\.{_PLAIN}{{24}}\.{_PLAIN}{{20}}",  # Harness
    r"(?<![\w-])ey[\w-]{9,}+\.(?:ey[\w/\\-]{8,}+|\.\.[\w-]++)(?:\.[\w/\\=-]*+)*+",  # JWT
    r"(?<![\w-])eyJ[\w-]{8,}+(?:\.[\w-]*+){2,}+",  # JWT, encrypted or with another payload
    rf"{_PLAIN}{{6}}_{_PLAIN}{{29}}_mmk",  # MaxMind
    r"\d{15,16}[|%][\w-]{27,}",  # Meta
    r"(?<![+/])EAAA(?![\w-]{0,60}AAAA)[\w-]{22,64}+(?![\w+/=-])",  # Square, but no base64 of zeros
    r"\d{8,10}:AA[\w-]{30,}",  # Telegram
    rf"{_PLAIN}{{14}}\.atlasv1\.{_URL_SAFE}{{60,}}",  # Terraform
    rf"SK{_HEX}{{32}}\b",  # Twilio
    r"(?<![+/])A{21,22}(?![\w%]{0,100}AAAAA)[A-Za-z0-9%]{80,}",  # X
)

_SHORTEST = 12
_HUGE = 4096  # a longer token may have had its middle replaced with dots
_CANDIDATE = rf"(?a)[\w.:~|%+/=\\-]{{{_SHORTEST},}}"
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%[0-9A-F]{2}))"
_OPENING = rf"{_START}(?=(\w..))"
_WORDS = r"(?:[A-Z]?[a-z]{1,14}\d{0,4}|\d{1,6})(?:[-_.](?:[a-z]{1,16}\d{0,2}|\d{1,4})){2,}=?\w{0,9}"
_SIGN_OF_A_WHOLE_SHAPE = r"[A-Za-z0-9]{20}|\d{15}|Q~|eyJ|\.ey|:AA|EAAA|\.acc|\.atlasv1"


def find_key_blocks(text: str) -> Iterator[Span]:
    if "-----BEGIN" in text:
        for block in regex(_KEY_BLOCK).finditer(text):
            yield Span(*block.span())


def find_tokens(text: str) -> Iterator[Span]:
    # Splitting is several times quicker than searching, and most texts hold no token.
    long_words = " ".join([word for word in text.split() if len(word) >= _SHORTEST])
    suspects = set(filter(_could_hold_a_token, regex(_CANDIDATE).findall(long_words)))
    if not suspects:
        return
    for candidate in regex(_CANDIDATE).finditer(text):
        if (word := candidate[0]) not in suspects:
            continue
        for start, end in _tokens_in(word):
            if end - start > _HUGE:
                end = len(word)
            end = start + len(word[start:end].rstrip("."))
            yield Span(candidate.start() + start, candidate.start() + end)


def _could_hold_a_token(word: str) -> bool:
    """Most long words are paths and names."""
    return regex("[0-9]|[A-Z]{2}|[A-Za-z]{16}").search(word) is not None and any(_tokens_in(word))


def _tokens_in(word: str) -> Iterator[tuple[int, int]]:
    position, shapes = 0, _shapes_by_opening()
    if not shapes.keys().isdisjoint(regex(_OPENING).findall(word)):
        for opening in regex(_OPENING).finditer(word):
            start = opening.start()
            for prefix, pattern in shapes.get(opening[1], ()):
                if start >= position and word.startswith(prefix, start):
                    body = regex(pattern).match(word, start + len(prefix))
                    if body and not regex(_WORDS).fullmatch(body[0][:200]):  # as a branch's name
                        position = body.end()
                        yield start, position
    if len(word) >= 20 and regex(_SIGN_OF_A_WHOLE_SHAPE).search(word):
        for token in regex(f"(?a){_START}(?:{'|'.join(_WHOLE_SHAPES)})").finditer(word):
            yield token.span()


@cache
def _shapes_by_opening() -> dict[str, list[tuple[str, str]]]:
    """Each prefix and the pattern of what follows it, under its first three characters."""
    shapes = defaultdict(list)
    for prefixes, alphabet, least in chain.from_iterable(_VENDORS.values()):
        for prefix in prefixes.split():
            shapes[prefix[:3]].append((prefix, f"(?a){alphabet}{{{least},}}+"))
    return dict(shapes)
