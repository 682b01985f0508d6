import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.opinions.agent import citations, file_tools
from claude_hooks.daemon.opinions.agent.citation_forms import claims_in
from claude_hooks.daemon.opinions.agent.files import VisibleFiles
from tests.support import shop
from tests.support.user import write_files

TRUE = [
    "The rate is set at shop/pricing.py:3.",
    "`TAX_RATE` (shop/pricing.py:3) is 19%.",
    "`with_tax` is defined in `shop/pricing.py:7-9`.",
    "`Order.total()` at ./shop/orders.py:12 adds shipping.",
    "`with_tax` is called at orders.py:12:16",
    "**shop/stock.py:L11**: `raise OutOfStock(sku)`",
    "shop/pricing.py:3 sets the rate that `shipping` ignores.",
    "See Makefile:2, and [the class](shop/orders.py:4).",
    "It is in `web/[id]/page view.ts:2`.",
    "`shop/orders.py:8` - `shop/pricing.py:12`",
    "There is no `lock` in shop/stock.py:10.",
    "You should use `Decimal` at shop/stock.py:1.",
    "It raises `ValueError` in `shop/orders.py:8`.",
    "See shop/.../stock.py:1, /shop/stock.py:2 and 库存在shop/stock.py:9.",
    "At shop/stock.py:1, 20 minutes are set; see _shop/stock.py:2, 9_.",
    "Run `grep -n x shop/stock.py:1` first.",
]
FALSE = {
    "See shop/billing.py:3.": "no such file",
    "See `tests/test_orders.py:10-20`.": "no such file",
    "See ../other/secret.py:1 too.": "no such file",
    "See shop/pricing.py:14.": "the file has lines 1 to 13",
    **dict.fromkeys(
        (
            *("stock.py:1, 2 and 90.", "stock.py:1 - 90", "stock.py:1‑90", "stock.py#L90"),
            *("`stock.py`:90", "**stock.py**:90", "`stock.py` line 90", "stock.py (lines 9-90)"),
        ),
        "the file has lines 1 to 12",
    ),
    **dict.fromkeys(
        (
            *(
                "| `expire` | `stock.py:9` |",
                "- `expire`: stock.py:9",
                "In stock.py:9, `expire()` runs",
            ),
            *("stock.py:9 defines the `expire` function", "stock.py:1: `HOLD_MINUTES = 99`"),
        ),
        "that code is not in the file",
    ),
    "See Dockerfile:12": "no such file",
    "See shop/pricing.py:0.": "the file has lines 1 to 13",
    "See shop/pricing.py:9-3.": "the file has lines 1 to 13",
    "See shop/pricing.py:5.": "that line is empty",
    "`shipping` is defined at shop/pricing.py:3.": "that code is at line 12",
    "The `place` method (shop/orders.py:9) reserves.": "that code is at line 14",
    "`apply_discount()` in `shop/orders.py:8` is slow.": "that code is not in the file",
    "shop/stock.py:1 defines `RETRIES = 3`.": "that code is not in the file",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEow\nIBAAKC\n-----END RSA PRIVATE KEY-----"
    more = {
        "conf.txt": f'a\r\n{key}\npassword = "x9!Lmq2zT"\nlast'.encode("utf-16"),
        "big.txt": "line\n" * 9000,
    }
    root = write_files(tmp_path_factory.mktemp("shop").resolve(), shop.FILES | more)
    return VisibleFiles(str(root), [*shop.FILES, *more], "marker")


@pytest.mark.parametrize("text", [*TRUE, *shop.CLAIMS])
def test_a_true_citation_is_left_alone(files, text):
    checked = citations.check(files, text)
    assert checked.text == text and checked.citations


@pytest.mark.parametrize("text", FALSE)
def test_a_false_citation_is_marked_once(files, text):
    checked = citations.check(files, text)
    assert f" [unverified: {FALSE[text]}]" in checked.text
    assert citations.check(files, checked.text) == checked


def test_what_only_looks_like_a_citation_is_none(files):
    text = (
        "At 12:30, localhost:8080, 10.0.0.1:80, https://example.com:443/a.py:3 or python:3.11 [1:2]"
    )
    text += " on Node.js:20 from docs.rs:443, as line 3 says"
    assert citations.check(files, text) == citations.Checked(text, [])


@given(st.lists(st.sampled_from([*"`:()[] \n-1L", "shop/", "stock.py", "reserve", " at ", "99"])))
def test_checking_adds_only_marks(files, pieces):
    checked = citations.check(files, text := "".join(pieces))
    for one in checked.citations:
        checked = citations.Checked(checked.text.replace(f" [unverified: {one.fault}]", ""), [])
    assert checked.text == text


def test_secrets_are_masked_and_lines_keep_their_numbers(files):
    shown = file_tools.read_file(files, "conf.txt", 3, 0)
    assert "7: last" in shown and "MIIE" not in shown and "x9!" not in shown
    assert file_tools.grep(files, "x9!L|MIIE", ".", False).endswith("none")


def test_results_are_capped_and_say_so(files):
    for text in (
        file_tools.read_file(files, "big.txt", 1, 0),
        file_tools.grep(files, "^line$", "", False),
    ):
        assert len(text) <= file_tools.MOST_CHARS and "There is more" in text
    assert file_tools.glob(files, "**/*.{ts,md}") == "2 files\nREADME.md\nweb/[id]/page view.ts"
    assert "shop/ (3 files)" in file_tools.survey_project(files)
    with pytest.raises(UserError, match="no regular expression"):
        file_tools.grep(files, "(", "", False)


def test_a_claim_keeps_the_citation_that_follows_it():
    text = "It is 75 vs. 80 for us. See a.py:13.\n**Stock never expires**\n- `b.py:9`\nThanks."
    assert claims_in(text) == [
        "It is 75 vs. 80 for us. See a.py:13.",
        "Stock never expires `b.py:9`",
    ]


def test_only_a_closed_private_span_is_hidden(tmp_path):
    write_files(tmp_path, {"a.js": "// <private> fields\nshown\n<private>a\nb</private>\nlast"})
    lines = VisibleFiles(str(tmp_path.resolve()), ["a.js"], "marker").lines("a.js")
    assert lines[1:] == ["shown", "[REDACTED]", "[REDACTED]", "last"]
