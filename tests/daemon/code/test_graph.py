import json
import os
import sys

import networkx
import psutil
import pytest

from claude_hooks.daemon.code.code_graph import diagrams
from claude_hooks.daemon.code.index.worker_entry import answer
from tests.support.session import context_of
from tests.support.user import commit_all, eventually, git, while_alive, write_files

SHOP = {
    "shop/__init__.py": "",
    "shop/money.py": '''
        """Sums of money."""
        def total(items):
            """Adds them up."""
            return sum(items)
        def save(): ...
    ''',
    "shop/cart.py": """
        from .money import total
        class Cart:
            def __init__(self): self.items = []
            def price(self): return total(self.items)
            def save(self): ...
    """,
    "shop/views.py": """
        from .cart import Cart
        from .money import total
        def checkout(): return Cart().price()
        def main(thing): checkout(); thing.price(); sorted([], key=total)
    """,
    "tests/test_cart.py": "from shop.cart import Cart\ndef test_price(): Cart().price()\n",
}


@pytest.fixture
def shop(shared):
    commit_all(folder := write_files(shared.repository(), SHOP))
    return folder


def graph(user, folder, *words, **options):
    done = user.cli("graph", *words, cwd=folder, **options)
    return done.stdout + done.stderr


def test_lookup_and_impact_name_callers_tests_and_memories(shared, shop):
    shared.session(shop).turn("Why is the total off?", "It rounded twice.", edits=["shop/money.py"])
    shared.session(shop).turn("Why is the logo off?", "It was cached.", edits=["logo.py"])
    shared.settle()
    found = graph(shared, shop / "shop", "lookup", "total")
    assert "function total (shop/money.py:3): Adds them up." in found
    assert "Cart.price (shop/cart.py:5), main (shop/views.py:5) [passed as a value]" in found
    said = graph(shared, shop / "shop", "impact", "money.py:5")
    assert "checkout (shop/views.py:4) via Cart.price" in said and "Tests: tests/test_cart" in said
    assert "It rounded twice" in said and "logo" not in said
    near = shared.call("graph impact", shop, symbol="Cart.price", max_depth=1)["reached"]
    assert {one["name"]: one["guess"] for one in near} == dict(
        checkout=False, test_price=False, main=True
    )
    assert "checkout" in graph(shared, shop, "impact", "Cart.__init__")


def test_an_ambiguous_or_unknown_symbol_lists_candidates(shared, shop):
    said = graph(shared, shop, "impact", "save", code=1)
    assert "ambiguous; give one of: shop/cart.py:Cart.save, shop/money.py:save" in said
    assert "Nothing in this project" in graph(shared, shop, "impact", "shop/money.py:save")
    assert "did you mean shop/views.py:checkout" in graph(shared, shop, "trace", "Check", code=1)
    assert "Nothing matches" in graph(shared, shop, "lookup", "'; [%")


def test_trace_mermaid_and_clusters(shared, shop):
    assert graph(shared, shop, "trace", "checkout").splitlines() == [
        "checkout (shop/views.py:4)",
        "  Cart (shop/cart.py:3)",
        "    Cart.__init__ (shop/cart.py:4)",
        "  Cart.price (shop/cart.py:5)",
        "    total (shop/money.py:3)",
    ]
    write_files(shop, {'odd"]x.py': "import shop.money"})
    assert '["odd#34;#93;x.py"]' in graph(shared, shop, "mermaid")
    assert "-. guess .-> n0" in graph(shared, shop, "mermaid", "Cart.price")
    assert shared.call("graph clusters", shop)["method"] == "Louvain"


def test_without_networkx_clusters_go_by_file(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    root = write_files(tmp_path, SHOP)
    data, _ = answer(str(root), root / "cache", list(SHOP), diagrams.clusters, ())
    assert (data["method"], data["clusters"][0]["files"]) == ("file", ["shop/cart.py"])


def test_changes_follow_the_diff(shared, shop):
    assert graph(shared, shop, "changes").strip() == "No tracked source file has changed."
    write_files(shop, {"draft.py": "def sketch(): pass\n", "draft.txt": ""})
    assert "Left out: 1 untracked source file," in graph(shared, shop, "changes")
    (shop / "draft.py").unlink()
    git(shop, "branch", "start")
    money = (shop / "shop/money.py").read_text()
    write_files(
        shop, {"shop/money.py": money.replace("sum(", "max("), "new.py": "def fresh(): ..."}
    )
    data = shared.call("graph changes", shop)
    assert ([one["name"] for one in data["changed"]], data["tests"]) == (
        ["total"],
        ["tests/test_cart.py"],
    )
    assert "fresh" in graph(shared, shop, "changes", "--include-untracked")
    commit_all(shop)
    write_files(shop, {"shop/money.py": money.replace("def total", "def amount")})
    assert "Removed shop/money.py:total, which shop/cart.py:5" in graph(shared, shop, "changes")
    assert "fresh" in graph(shared, shop, "changes", "--base", "start")
    assert "nowhere" in graph(shared, shop, "changes", "--base", "nowhere", code=1)
    assert "no branch" in graph(shared, shop, "changes", "--base=--output=x", code=1)


def test_a_nested_repository_is_never_stale_after_a_branch_switch(shared, shop):
    svc = write_files(shared.repository(f"{shop.name}/svc"), {"a.py": "def old_total(): ..."})
    commit_all(svc)
    git(svc, "switch", "-qc", "next")
    commit_all(write_files(svc, {"a.py": "def new_total(): ..."}))
    for branch, there, gone in (("-", "old", "new"), ("next", "new", "old")):
        git(svc, "switch", "-q", branch)
        assert f"{there}_total (svc/a.py:1)" in graph(shared, shop, "lookup", f"{there}_total")
        assert shared.call("graph lookup", shop, pattern=f"{gone}_total") == []


@pytest.mark.parametrize("is_repository", [True, False])
def test_bad_files_are_counted_and_ignored_ones_left_out(shared, is_repository):
    folder = shared.repository() if is_repository else shared.folder()
    files = {
        ".gitignore": "build/\n",
        "build/x.py": "def built(): ...",
        "node_modules/y.js": "function vendored() {}",
        "latin.py": "# coding: latin-1\ndef café(): ...".encode("latin-1"),
        "syntax.py": "broken = (:",
        "syntax.go": "func {",
        "binary.py": b"\x7fELF\0\0",
        "wide.ts": "function wide() {}".encode("utf-16"),
        "odd.rb": b"def caf\xe9; end",
        "huge.py": "x = 1\n" * 200_000,
        "deep.py": "x" + ".y" * 3000 + "()" + "\n" * 20,
    }
    write_files(folder, files)
    (folder / os.fsdecode(b"caf\xe9.py")).write_text("x = 1")
    (folder / "loop.py").symlink_to("loop.py")
    (folder / "circle").symlink_to(".")
    info = shared.call("graph info", folder)
    assert info["by_language"] == {"python": 1}
    assert info["skipped"] == {
        **dict.fromkeys(("syntax.py", "syntax.go"), "syntax error"),
        **dict.fromkeys(("wide.ts", "odd.rb", "caf\ufffd.py"), "encoding"),
        **{"binary.py": "binary", "huge.py": "too large", "loop.py": "link"},
        "deep.py": "too deeply nested",
    }
    assert "not indexed:" in graph(shared, folder, "lookup", "broken")
    assert not is_repository or "graphify" not in git(folder, "status", "--short")


@pytest.mark.parametrize(
    "fault",
    [
        "def half(self, a,",
        "def half(self):",
        "def half(self):\n        try:\n            x = {1: (",
        "def half(self):\n        if x ==\n            print 'unclosed",
        "<<<<<<< HEAD\n    def half(self): ...\n    =======",
    ],
)
def test_python_is_indexed_as_far_as_it_parses(shared, shop, fault):
    source = f"""from .money import total
class Till:
    '''Its text
def quoted(): ...
'''
    def before(self):
        return total([])
    {fault}
    @staticmethod
    def after(
        items,
    ):
        oops = = 1
        return total(items)
def last(): Till().before()
"""
    write_files(shop, {"shop/till.py": source.encode()})
    impact = graph(shared, shop, "impact", "total")
    assert "Till.before (shop/till.py:7)" in impact and "Till.after" in impact
    assert f"last (shop/till.py:{source.count(chr(10))})" in impact
    assert "Till.half" in graph(shared, shop, "lookup", "half")
    missed = graph(shared, shop, "lookup", "quoted")
    assert "function" not in missed and "shop/till.py" in missed


def test_a_newer_pythons_syntax_is_read(shared, shop):
    source = """
        from .money import total
        type Pair[T] = tuple[T, T]
        class Box[
            T: list[int],
        ]:
            def sum[U](self, items: U): return total(items)
        def use(box: Box): box.sum([])
    """
    write_files(shop, {"shop/box.py": source})
    impact = graph(shared, shop, "impact", "total")
    assert "Box.sum (shop/box.py:7)" in impact and "use (shop/box.py:8)" in impact
    assert "shop/box.py" not in graph(shared, shop, "lookup", "nowhere")


def test_the_export_is_node_link_json_and_spares_other_tools_files(shared, shop):
    write_files(shop, {"key.py": f'"""Use ghp_{"a1B2" * 9}."""'})
    graph(shared, shop, "build", "--export")
    text = (shop / "graphify-out/graph.json").read_text()
    loaded = networkx.node_link_graph(json.loads(text), edges="links")
    assert loaded.edges["func:shop.cart.Cart.price", "func:shop.money.total"]["tag"] == "INFERRED"
    assert loaded.edges["class:shop.cart.Cart", "func:shop.cart.Cart.price"]["type"] == "contains"
    assert loaded.edges["module:shop.views", "module:shop.cart"]["type"] == "imports"
    assert (
        "a1B2" not in text and "shop/cart.py" in (shop / "graphify-out/GRAPH_REPORT.md").read_text()
    )
    graph(shared, shop, "build", "--export")
    (shop / "graphify-out/_meta.json").unlink()
    assert "another tool" in graph(shared, shop, "build", "--export", code=1)


def test_the_tools_answer_in_text_and_take_a_root(shared, shop):
    call = {"name": "code_graph_impact", "arguments": {"symbol": "total", "root": str(shop)}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    result = json.loads(shared.cli("mcp", stdin=json.dumps(request).encode()).stdout)["result"]
    assert result["content"][0]["text"].startswith("function total (shop/money.py:3)\nReaches")
    (shop / ".claude-hooks-disable").touch()
    assert "turned claude-hooks off" in shared.cli("mcp", stdin=json.dumps(request).encode()).stdout


@pytest.mark.slow
def test_a_session_gets_the_summary_only_while_it_holds(shared, shop):
    first = shared.session(shop)
    assert "as indexed on" not in context_of(first.start())
    given = eventually(lambda: "as indexed on" in (said := first.prompt("go on")) and said)
    assert "Entry points: shop/views.py" in given and "Most used" not in given
    assert "as indexed on" not in first.prompt("go on") + context_of(first.start("resume"))
    assert "as indexed on" in context_of(shared.session(shop).start())
    write_files(shop, {"shop/cart.py": "\n" + (shop / "shop/cart.py").read_text()})
    later = shared.session(shop)
    assert "as indexed on" not in context_of(later.start())
    eventually(lambda: "as indexed on" in later.prompt("go on"))


@pytest.mark.slow
def test_a_fuller_summary_can_be_asked_for(user):
    user.use(code_graph={"max_inject_chars": 2500})
    session = user.session(write_files(user.repository(), SHOP))
    session.start()
    eventually(lambda: "Cart (shop/cart.py:3) 2" in session.prompt("go on"))


def test_it_outlives_a_killed_worker_and_a_damaged_file(user):
    shop = write_files(user.repository(), SHOP)
    assert user.call("graph build", shop)["read"] == 5
    assert user.call("graph build", shop)["read"] == 0
    family = while_alive(psutil.Process(user.pid).children(True), lambda p: (p, p.cmdline()[-1:]))
    workers = [process for process, last in family if "worker_main" in "".join(last)]
    workers[-1].kill()
    psutil.wait_procs(workers, 5)
    next(user.state.root.glob("graphs/*/*.db")).write_bytes(b"junk" * 2000)
    assert user.call("graph build", shop)["read"] == 5
    assert user.checks()["code_graph"]["finding"].startswith("graphs of work trees: 1,")
    user.use(code_graph={"max_files": 3})
    assert "code_graph.max_files" in graph(user, shop, "info", code=1)


def test_a_search_for_an_identifier_gets_a_hint(user):
    shop = write_files(user.repository(), SHOP)
    user.cli("enable", "search_hints")

    def hint(command, session=None):
        tool, key = ("Bash", "command") if " " in command else ("Grep", "pattern")
        session = session or user.session(shop)
        return context_of(session.fire("PreToolUse", tool_name=tool, tool_input={key: command}))

    assert hint("total") == ""
    user.call("graph build", shop)
    for command in (
        "total",
        "rg -t py total .",
        r"cd shop && grep -rn '\btotal\b' . | head",
        "git grep 'def total'",
        "grep -r -e total",
    ):
        assert hint(command).endswith("total is defined at shop/money.py:3, 2 callers."), command
    for command in ("to.*al", "pytest | grep total", "echo grep total", "rg unknown_name"):
        assert hint(command) == "", command
    session = user.session(shop)
    assert hint("total", session) and not hint("total", session)
    session.edit("shop/views.py", "")
    assert hint("total").endswith("shop/money.py:3.")
    write_files(shop, {"shop/money.py": "def amount(): ..."})
    assert hint("total") == ""


def test_changes_know_what_was_removed_whatever_its_form(shared):
    files = {
        "a.py": "class A:\n    def save(self): ...\nclass B:\n    def save(self): ...\nLIMIT = 3\n",
        "use.py": "from a import A, B\nimport old\nA().save()\nB().save()\n",
        "old.py": "X = 1\n",
        "l.ts": "export const arrow = () => 1\nexport const other = 2\n",
        "m.ts": "import { arrow } from './l'\narrow()\n",
    }
    commit_all(folder := write_files(shared.repository(), files))
    git(folder, "mv", "old.py", "new.py")
    renamed = files["a.py"].replace("save", "store", 1).replace("LIMIT = 3\n", "")
    write_files(folder, {"a.py": renamed, "l.ts": "export const other = 2\n", "bad.py": "("})
    data = shared.call("graph changes", folder)
    expected = {"a.py:A.save": ["use.py:3"], "old.py": ["use.py:2"], "l.ts:arrow": ["m.ts:2"]}
    assert data["removed"] == expected
    assert {one["qualname"] for one in data["changed"]} == {"", "A.store"}
    assert "not indexed: bad.py" in graph(shared, folder, "impact", "store")


def test_a_file_is_indexed_as_far_as_it_parses(shared):
    files = {
        "context.ts": """
            interface Get {
              <K extends string>(key: K): K
              <K>(key: K): ?? K
            }
            export function render() {}
        """,
        "app.ts": "import { render } from './context'\nexport function main() { render() }",
    }
    folder = write_files(shared.repository(), files)
    said = graph(shared, folder, "impact", "render")
    assert "main (app.ts:2)" in said and "as far as they parse: context.ts" in said
    assert shared.call("graph info", folder)["partial"] == ["context.ts"]


def test_a_change_to_a_class_reaches_what_its_impact_does(shared, shop):
    path = shop / "shop/cart.py"
    path.write_text(path.read_text().replace("class Cart:", "class Cart:  # of one customer"))
    reached = shared.call("graph changes", shop)["reached"]
    assert reached and reached == shared.call("graph impact", shop, symbol="Cart")["reached"]
