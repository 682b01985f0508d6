"""What the rest of a project leans on most."""

from claude_hooks.daemon.code.index.store import GraphStore, Symbol
from claude_hooks.providers.lazy_regex import lazy_regex

TEST_FILE = lazy_regex(
    r"(?:^|/)(?:tests?|__tests__|spec)/|(?:^|/)test_|(?:_test|_spec|\.test|\.spec|Tests?)\.\w+$"
)


def most_used(store: GraphStore, most: int) -> list[tuple[Symbol, int]]:
    """Each with the number of files that surely use it. A module is used by importing it."""
    rows = store.rows(
        """SELECT target, count(DISTINCT edges.file) AS users
        FROM edges INDEXED BY edges_by_target WHERE NOT guess
        GROUP BY target HAVING users > 1 ORDER BY users DESC, target LIMIT ?""",
        most,
    )
    symbols = store.by_id(target for target, _ in rows)
    return [(symbols[target], users) for target, users in rows if target in symbols]


def hottest_files(store: GraphStore, most: int) -> list[str]:
    paths = (symbol.path for symbol, _ in most_used(store, 20 * most))
    return [path for path in dict.fromkeys(paths) if not TEST_FILE.search(path)][:most]
