"""Which calls each language's reader finds. A guess is written with a question mark."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_hooks.daemon.code.index import indexing
from claude_hooks.daemon.code.index.languages import is_source
from claude_hooks.daemon.code.index.worker_entry import answer
from tests.support.user import write_files


def edges_in(store, kinds):
    symbols = {one.id: one for one in store.symbols()}
    return {
        f"{symbols[source].label} > {symbols[target].path}:{symbols[target].qualname}{'?' * guess}"
        for source, target, kind, guess in store.rows(
            "SELECT source, target, kind, guess FROM edges"
        )
        if kind in kinds
    }


def edges(root, kinds=("calls",), cache="cache"):
    paths = [p.relative_to(root).as_posix() for p in root.rglob("*") if is_source(p.name)]
    return answer(str(root), root / cache, paths, edges_in, (kinds,))


PYTHON = {
    "src/shop/__init__.py": "from .money import total as sum_up\nfrom .cart import *",
    "src/shop/money.py": """
        def total(): return rounded()
        def rounded(): ...
        class Money:
            def formatted(self): ...
            def __enter__(self): return self
    """,
    "src/shop/cart.py": """
        from . import money as m
        class Base:
            def save(self): ...
        class Cart(Base):
            def __init__(self, price: "m.Money | None"):
                self.price = price
            @property
            def cost(self) -> m.Money: ...
            @classmethod
            def empty(cls): return cls(None)
            def save(self): super().save()
            def show(self): self.price.formatted(); self.save()
            def unusual_name(self): ...
    """,
    "tests/json.py": "def dumps(): ...",
    "main.py": """
        import json, shop, shop.money
        from shop import Cart, sum_up
        def aliased(): sum_up()
        def dotted(): shop.money.rounded()
        def chained(): Cart.empty().cost.formatted()
        def managed():
            with shop.money.Money() as money: money.formatted()
        def guessed(thing): thing.unusual_name(); thing.save(); "".formatted()
        def shadowed(sum_up): sum_up(); json.dumps()
    """,
}
PYTHON_CALLS = """
    total > src/shop/money.py:rounded
    Cart.empty > src/shop/cart.py:Cart
    Cart.save > src/shop/cart.py:Base.save
    Cart.show > src/shop/money.py:Money.formatted
    Cart.show > src/shop/cart.py:Cart.save
    aliased > src/shop/money.py:total
    dotted > src/shop/money.py:rounded
    chained > src/shop/cart.py:Cart.empty
    chained > src/shop/money.py:Money.formatted
    managed > src/shop/money.py:Money
    managed > src/shop/money.py:Money.formatted
    guessed > src/shop/cart.py:Cart.unusual_name?
"""
JAVASCRIPT = {
    "lib/money.js": """
        function total() { return rounded() }
        const rounded = () => 1
        module.exports = { total }
        exports.tax = function () {}
    """,
    "lib/base.js": "class Base { save() {} }\nmodule.exports = Base",
    "app.jsx": """
        const money = require('./lib/money'), { total: sum } = require('./lib/money.js')
        class Cart extends require('./lib/base') {
          pay() { [1].forEach(() => this.save()); money.tax() }
        }
        function View() { sum(); new Cart().pay(); return <div><Row/></div> }
        function Row() {}
    """,
}
JAVASCRIPT_CALLS = """
    total > lib/money.js:rounded
    Cart.pay > lib/base.js:Base.save
    Cart.pay > lib/money.js:tax
    View > lib/money.js:total
    View > app.jsx:Cart
    View > app.jsx:Cart.pay
    View > app.jsx:Row
"""
TYPESCRIPT = {
    "src/db/repo.ts": """
        export interface Store { load(): void }
        export class Repo implements Store {
          load() {} async other(): Promise<Repo> { return this } }
        export default function connect(): Repo { return new Repo() }
    """,
    "src/db/index.ts": "export * from './repo'; export { default as open } from './repo.js'",
    "src/app.tsx": """
        import { Repo as R, open, type Store } from '@/db'
        import * as db from './db'
        class App {
          constructor(private repo: R) {}
          async run(store: Store) { (await this.repo.other()).load(); store.load() }
        }
        export const main = () => { open().load(); new db.Repo() }
    """,
}
TYPESCRIPT_CALLS = """
    connect > src/db/repo.ts:Repo
    App.run > src/db/repo.ts:Repo.other
    App.run > src/db/repo.ts:Repo.load
    App.run > src/db/repo.ts:Store.load
    main > src/db/repo.ts:connect
    main > src/db/repo.ts:Repo.load
    main > src/db/repo.ts:Repo
"""
GO = {
    "go.mod": "module example.com/shop\n",
    "cart/cart.go": """
        package cart
        type Base struct{}
        type Cart struct { Base; next *Cart }
        func New() (*Cart, error) { return &Cart{}, nil }
    """,
    "cart/pay.go": """
        package cart
        func (b Base) Save() {}
        func (c *Cart) Pay() { c.next.Save(); New() }
    """,
    "errors/errors.go": "package errors\nfunc New() {}\n",
    "main.go": """
        package main
        import ( c "example.com/shop/cart"; "errors" )
        func main() { one, _ := c.New(); one.Pay(); errors.New("") }
    """,
}
GO_CALLS = """
    New > cart/cart.go:Cart
    Cart.Pay > cart/pay.go:Base.Save
    Cart.Pay > cart/cart.go:New
    main > cart/cart.go:New
    main > cart/pay.go:Cart.Pay
"""
RUST = {
    "src/main.rs": """
        mod cart; mod money;
        use crate::cart::{self as c, Cart};
        fn main() { let one = Cart::open().unwrap(); one.pay(); c::helper(); money::total(); }
    """,
    "src/money.rs": "pub fn total() {}\nmod tests { use super::*; fn check() { total() } }",
    "src/cart/mod.rs": """
        use super::money::total as sum;
        pub struct Cart { next: Box<Cart> }
        impl Cart {
            pub fn open() -> Result<Self, ()> { Self::load() }
            fn load() -> Result<Self, ()> { todo!() }
            pub fn pay(&self) { sum(); self.next.pay() }
        }
        pub fn helper() { crate::money::total() }
    """,
}
RUST_CALLS = """
    main > src/cart/mod.rs:Cart.open
    main > src/cart/mod.rs:Cart.pay
    main > src/cart/mod.rs:helper
    main > src/money.rs:total
    check > src/money.rs:total
    Cart.open > src/cart/mod.rs:Cart.load
    Cart.pay > src/money.rs:total
    Cart.pay > src/cart/mod.rs:Cart.pay
    helper > src/money.rs:total
"""
JAVA = {
    "src/main/java/shop/Base.java": "package shop; class Base { void save() {} }",
    "src/main/java/shop/util/Money.java": """
        package shop.util;
        public class Money { public static Money zero() { return null; } void add() {} }
    """,
    "src/main/java/shop/Cart.java": """
        package shop;
        import shop.util.Money;
        import static shop.util.Money.zero;
        class Cart extends Base { Money sum; void pay() { save(); sum.add(); zero(); } }
    """,
    "src/test/java/shop/CartTest.java": """
        package shop;
        class CartTest { void pays() { var cart = new Cart(); cart.pay(); } }
    """,
}
JAVA_CALLS = """
    Cart.pay > src/main/java/shop/Base.java:Base.save
    Cart.pay > src/main/java/shop/util/Money.java:Money.add
    Cart.pay > src/main/java/shop/util/Money.java:Money.zero
    CartTest.pays > src/main/java/shop/Cart.java:Cart
    CartTest.pays > src/main/java/shop/Cart.java:Cart.pay
"""
RUBY = {
    "lib/money.rb": """
        module Shop
          module Saving
            def save; end
          end
          class Money
            def self.zero; Money.new; end
            def formatted; end
          end
        end
    """,
    "lib/cart.rb": """
        module Shop
          class Cart
            include Saving
            def initialize; @sum = Shop::Money.zero; end
            def pay(total); total; save; @sum.formatted; end
            def total; end
          end
        end
    """,
    "main.rb": "cart = Shop::Cart.new\ncart.pay(1)\n",
}
RUBY_CALLS = """
    Shop.Money.zero > lib/money.rb:Shop.Money
    Shop.Cart.initialize > lib/money.rb:Shop.Money.zero
    Shop.Cart.pay > lib/money.rb:Shop.Saving.save
    Shop.Cart.pay > lib/money.rb:Shop.Money.formatted
    main.rb > lib/cart.rb:Shop.Cart
    main.rb > lib/cart.rb:Shop.Cart.pay
"""
SAMPLES = {
    "python": (PYTHON, PYTHON_CALLS),
    "javascript": (JAVASCRIPT, JAVASCRIPT_CALLS),
    "typescript": (TYPESCRIPT, TYPESCRIPT_CALLS),
    "go": (GO, GO_CALLS),
    "rust": (RUST, RUST_CALLS),
    "java": (JAVA, JAVA_CALLS),
    "ruby": (RUBY, RUBY_CALLS),
}


@pytest.mark.parametrize("saved", ["plainly", "on Windows"])
@pytest.mark.parametrize("language", SAMPLES)
def test_calls_resolve_through_imports_aliases_and_self(tmp_path, language, saved):
    files, calls = SAMPLES[language]
    write_files(tmp_path, files)
    for path in map(tmp_path.joinpath, files if saved == "on Windows" else ()):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert edges(tmp_path) == set(map(str.strip, calls.strip().split("\n")))


def test_definitions_that_go_round_in_circles_end(tmp_path):
    files = {
        "a.py": "from b import *\nfrom b import B, x as y\nclass A(B): ...\nA().f(); y(); z()",
        "b.py": "from a import *\nfrom a import A, y as x\nclass B(A): ...\nq = q()\nq()",
    }
    assert edges(write_files(tmp_path, files)) == {"a.py > a.py:A"}


@pytest.mark.parametrize("most_tracked", [0, 10])
def test_an_unchanged_file_is_linked_again_however_many_others_change(
    tmp_path, monkeypatch, most_tracked
):
    monkeypatch.setattr(indexing, "_MOST_TRACKED", most_tracked)
    assert not edges(write_files(tmp_path, {"a.py": "", "user.py": "import a\na.f()"}))
    assert edges(write_files(tmp_path, {"a.py": "def f(): ..."})) == {"user.py > a.py:f"}


_LINES = [
    *(f"from {one} import {name}" for one in ("a", "b", "p", "p.c") for name in ("f", "K", "*")),
    "import a as m",
    "from p import c as m",
    "def f(): return K()",
    "def f(): return m.J()",
    "class K:\n def go(self): f()",
    "class K(m.J): ...",
    "class J:\n def go(self): ...\n def solo(self): self.go()",
    "def use(x): f().go(); m.f(); K().solo(); x.solo()",
    "def broken(:",
]
_TREES = st.lists(
    st.tuples(
        st.sampled_from(["a.py", "b.py", "p/__init__.py", "p/c.py"]),
        st.none() | st.lists(st.sampled_from(_LINES), max_size=6),
    ),
    max_size=10,
)


@settings(max_examples=120)
@given(_TREES)
@pytest.mark.slow
def test_updating_gives_what_a_full_build_gives(tmp_path_factory, steps):
    root, kinds = tmp_path_factory.mktemp("tree"), ("calls", "imports", "inherits")
    write_files(
        root, {"user.py": "import a, b, p\ndef use(x): a.f().go(); b.K().go(); p.f(); x.solo()"}
    )
    for number, (name, lines) in enumerate(steps):
        if lines is None:
            (root / name).unlink(missing_ok=True)
        else:
            write_files(root, {name: "\n".join(lines) + "\n" * number})
        edges(root, kinds)
    assert edges(root, kinds) == edges(root, kinds, "afresh")
