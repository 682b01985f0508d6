import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.memory.text import conflicts
from claude_hooks.daemon.memory.text.conflicts import Conflict
from tests.support.session import context_of, ids_in

QUESTION = "Why does the nightly export job time out on large accounts?"
ANSWER = "The cause was a short timeout, so I raised it to {} seconds in the export worker."


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("set the timeout to 30 seconds", "set the timeout to 60 seconds"),
        ("retry three times", "retry five times"),
        ("the offset is -1", "the offset is 1"),
        ("check that size < limit", "check that size <= limit"),
        ("renamed get_user", "renamed get_users"),
        ("edit src/a/util.py", "edit src/b/util.py"),
        ("call parseConfig first", "call parseConfigs first"),
        ("install it with pnpm", "install it with yarn"),
        ("run git push", "run git push --force"),
        ("deploy to staging", "deploy to staging and Frankfurt"),
        ("the cache is safe to share", "the cache is not safe to share"),
        ("the cache is safe to share", "the cache isn't safe to share"),
        ("the cache is safe to share", "the cache is unsafe to share"),
        ("always squash commits", "never squash commits"),
        ("enable the flag", "disable the flag"),
        ("run it before the migration", "run it after the migration"),
        ("turn the cache on", "turn the cache off"),
        ("copy staging to production", "copy production to staging"),
        ("it copies from billing to warehouse", "it copies to billing from warehouse"),
        ("the hook verifies the signature", "the hook rarely verifies the signature"),
        ("缓存可以共享", "缓存不可以共享"),
    ],
)
def test_texts_that_say_different_things_never_merge(one, other):
    assert not conflicts.may_merge(one, other)
    assert not conflicts.may_merge(other, one)


@given(st.text(max_size=200), st.text(max_size=200))
def test_merging_is_symmetric_and_no_text_reverses_itself(one, other):
    assert conflicts.may_merge(one, other) == conflicts.may_merge(other, one)
    assert conflicts.may_merge(one, one)
    assert conflicts.between(one, one) is None


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Always use yarn", "Use pnpm instead of yarn"),
        ("Always use yarn", "From now on use pnpm, not yarn"),
        (
            "We use Redis for the session cache",
            "We moved the session cache from Redis to Memcached",
        ),
        (
            "We decided to use MySQL for storage",
            "We no longer use MySQL for storage; it is Postgres",
        ),
        ("Let's use Jest for unit tests", "Actually, let's use Vitest for unit tests"),
        ("Staging runs on port 8123", "Correction: staging runs on port 9000"),
        ("Always run the tests first", "you don't need to run the tests first anymore"),
        ("Always write docstrings", "stop writing docstrings"),
        ("Always squash commits", "Never squash commits"),
        ("Never squash commits", "Actually, always squash commits"),
        ("We chose Flask because it is small", "We replaced Flask with FastAPI"),
    ],
)
def test_an_explicit_reversal_is_known(older, newer):
    assert conflicts.may_reverse(newer)
    assert conflicts.between(newer, older) is Conflict.REVERSES


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Always use yarn", "Use pnpm instead of yarn for the docs site"),
        ("We use Redis for the job queue", "We moved the session cache from Redis to Memcached"),
        (
            "Use Postgres for the orders database",
            "Use Mongo instead of Postgres for the logs database",
        ),
        ("Staging runs on port 8123", "Staging runs on port 9000"),
        ("Staging runs on port 8123", "Actually, production runs on port 8123"),
        ("Use Redis for sessions", "Actually, use Redis for queues"),
        ("Use yarn and run the linter first", "Use pnpm instead of yarn"),
        ("Never commit secrets", "From now on never commit lockfiles"),
        ("Never commit secrets", "Actually, never commit lockfiles"),
        ("Never use var in scripts", "Actually, never use eval in scripts"),
        ("Always run ruff before committing", "From now on also run mypy before committing"),
        ("Always write tests", "From now on always write docstrings"),
        ("Always run migrations before deploying", "Never run migrations after deploying"),
        ("The API port is 8123", "The API timeout is now 30"),
        ("The importer supports CSV", "The importer now supports XML"),
        (
            "We decided to use Postgres for the orders service",
            "use sqlite instead of postgres here",
        ),
        ("Never use yarn", "Use pnpm instead of yarn"),
        ("Always use tabs", "Actually, always use pnpm"),
    ],
)
def test_a_doubtful_one_is_not_taken_for_it(older, newer):
    assert conflicts.between(newer, older) is not Conflict.REVERSES


def test_a_repeated_turn_merges_but_not_one_with_another_number(shared, project):
    first = shared.session(project)
    first.turn(QUESTION, ANSWER.format(30))
    (old,) = shared.memories(project)
    shared.session(project).turn(QUESTION.lower(), ANSWER.format(30).replace("I r", "I have r"))
    (merged,) = shared.memories(project)
    assert [(r["text"], r["reason"]) for r in merged["history"]] == [(old["text"], "merged")]
    assert shared.json("memory", "show", old["id"])["id"] == merged["id"]
    assert first.prompt("the nightly export job is timing out") == ""
    shared.session(project).turn(QUESTION, ANSWER.format(60))
    assert len(shared.memories(project)) == 2


def test_the_threshold_turns_merging_off(full_user):
    full_user.configure("[memory]\ndedup_threshold = 0")
    project = full_user.folder()
    for question in (QUESTION, QUESTION.lower()):
        full_user.session(project).turn(question, ANSWER.format(30))
    assert len(full_user.memories(project)) == 2


def test_a_changed_rule_stays_in_the_history_and_no_import_brings_it_back(shared, project):
    shared.remember(project, "Always use yarn to install packages")
    exported = shared.cli("memory", "export", cwd=project).stdout.encode()
    shared.remember(project, "From now on use pnpm to install packages, not yarn")
    shared.cli("memory", "import", "-", cwd=project, stdin=exported)
    (memory,) = shared.memories(project)
    assert [revision["reason"] for revision in memory["history"]] == ["superseded"]
    assert "Always use yarn" in shared.cli("memory", "show", memory["id"]).stdout
    context = context_of(shared.session(project).start())
    assert ("pnpm" in context, "Always use yarn" in context) == (True, False)


def test_a_reversal_without_a_subject_must_fit_one_memory(shared, project):
    shared.remember(project, "We use Redis for the session cache")
    queue = shared.remember(project, "We use Redis for the job queue")
    assert (
        "supersedes"
        not in shared.cli("memory", "add", "Use Valkey instead of Redis", cwd=project).stdout
    )
    shared.cli("memory", "pin", queue)
    for place in ("job queue", "session cache"):
        shared.remember(project, f"We moved the {place} from Redis to Memcached")
    texts = shared.texts(project)
    assert "We use Redis for the job queue" in texts
    assert "We use Redis for the session cache" not in texts


def test_in_doubt_both_are_shown_dated_and_the_newest_first(shared, project):
    old, new = f"old{project.name}", f"new{project.name}"
    shared.load(
        project,
        {"id": old, "text": "The ledger database is stored in MySQL", "time": "2025-01-05"},
        {"id": new, "text": "The ledger database is stored in Postgres", "time": "2025-06-05"},
    )
    context = shared.session(project).prompt("where is the ledger database stored?")
    assert ids_in(context) == [new, old]
    assert context.index("2025-06-05") < context.index("2025-01-05")


def test_a_merge_never_drops_a_fact(shared, project):
    question = "Which roles can delete an invoice?"
    for roles in ("Admins and managers", "Admins"):
        shared.session(project).turn(question, f"{roles} can delete one; see the policy layer.")
    assert len(shared.memories(project)) == 2


def test_reversing_a_rule_keeps_the_other_work_of_its_turn(shared, project):
    shared.session(project).turn(
        "Always use pnpm. Now find out why the websocket drops after 60s",
        "Root cause: the nginx proxy_read_timeout.",
    )
    shared.settle()
    shared.session(project).turn("From now on use bun instead of pnpm", "OK.")
    shared.settle()
    session = shared.session(project)
    standing = context_of(session.start())
    assert ("use bun" in standing, "Always use pnpm" in standing) == (True, False)
    assert "proxy_read_timeout" in session.prompt("why does the websocket drop after 60s?")


def test_a_wrong_supersession_can_be_undone(shared, project):
    note = shared.remember(project, "Staging runs on port 8123")
    shared.remember(project, "Correction: staging runs on port 9000")
    (heir,) = shared.memories(project)
    assert f"reinstate {note}" in shared.cli("memory", "pin", note, code=1).stderr
    assert "in no history" in shared.cli("memory", "reinstate", heir["id"], code=1).stderr
    shared.cli("memory", "reinstate", note)
    assert [(m["id"], m["history"]) for m in shared.memories(project)] == [
        (heir["id"], []),
        (note, []),
    ]


def test_a_projects_reversal_leaves_a_global_rule_alone(user):
    project = user.folder()
    user.remember(project, "Always use yarn", global_=True)
    user.remember(project, "From now on use pnpm instead of yarn")
    assert len(user.texts()) == 2
