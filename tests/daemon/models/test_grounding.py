"""What a model's words are held against."""

import pytest

from claude_hooks.daemon.models.grounding import SourceText

POOL = (
    "Why do the checkout requests keep queueing under load? The cause was that PgBouncer had a"
    " default_pool_size of 5 slots. I raised it to 50 in pgbouncer.ini, for 1,000 users."
)
PNPM = "Please use pnpm instead of npm in this repo, the lockfile keeps changing."
GERMAN = "Das ist nicht gut. Die Ursache war, dass der Verbindungspool zu klein ist, und die Tests."
CHINESE = "为什么高负载时结账请求一直在排队。根本原因是连接池太小。我把它调到了50。"
SCATTERED = (" and then came some other remark about another matter" * 30).join(
    ["Errors are logged.", "The billing page.", "One service.", "A missing file."]
)


@pytest.mark.parametrize(
    ("source", "statement"),
    [
        (POOL, "Checkout queued under load as PgBouncer's pool was small. 50 serves 1000 users."),
        (PNPM, "Prefer pnpm over npm."),
        (PNPM, "Always use pnpm."),
        (GERMAN, "Der Verbindungspool ist zu klein."),
        (CHINESE, "连接池太小会导致结账请求排队。应调到50。"),
    ],
)
def test_what_is_borne_out(source, statement):
    assert SourceText(source).doubt(statement) == ""


@pytest.mark.parametrize(
    ("source", "statement", "reason"),
    [
        (POOL, "PgBouncer leaks passwords to Datadog.", "few of its words"),
        (POOL, "Set default_pool_size to 5000 in pgbouncer.ini.", "the number 5000"),
        (POOL, "Why do the checkout requests keep queueing under load?", "a question"),
        (POOL, "Always make sure.", "few of its words"),
        (GERMAN, "Das Passwort ist in der Cloud und die Backups sind weg.", "few of its words"),
        (CHINESE, "我们需要尽快删除线上用户。", "few of its words"),
        (SCATTERED, "Errors in the billing service come from a missing file.", "few of its words"),
    ],
)
def test_what_is_not(source, statement, reason):
    assert reason in SourceText(source).doubt(statement)


def test_a_name_may_be_spelled_more_properly_than_in_its_source():
    source = SourceText("It fails in github actions, on nodejs, in src/db/pool.py.")
    assert all(map(source.names, ("GitHub Actions", "Node.js", "pool.py")))
    assert not any(map(source.names, ("GitLab", "cart.py", "the")))
