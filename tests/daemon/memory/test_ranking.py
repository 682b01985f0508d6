import time

import pytest

from claude_hooks.daemon.memory.search import named_dates
from tests.support.session import ids_in
from tests.support.user import eventually, git

DAY = 24 * 3600
NOTES = {
    "config": "parseConfig in src/app/config_loader.py returns None for an empty file",
    "socket": "ECONNREFUSED 127.0.0.1:5432 means that the database container is not up",
    "chinese": "数据库连接池的大小必须小于二十",
    "japanese": "デプロイの前にキャッシュを削除してください",
    "accents": "Le résumé du café est généré à Zürich",
    "other": "Invoices are numbered by year",
}


@pytest.fixture(scope="module")
def notes(shared):
    folder = shared.folder()
    return folder, {name: shared.remember(folder, text) for name, text in NOTES.items()}


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("config", "parse_config"),
        ("config", "PARSE-CONFIG"),
        ("config", "parseconfig()"),
        ("config", "src\\app\\ConfigLoader.py"),
        ("socket", "Error: connect econnrefused (127.0.0.1:5432)"),
        ("chinese", "连接池应该多大"),
        ("japanese", "キャッシュを削除"),
        ("accents", "resume cafe zurich"),
        ("accents", "Zu\u0308rich"),
        ("socket", "\"ECONNREFUSED AND NOT (database* OR NEAR(a b)) ^col: ' --"),
    ],
)
def test_spelling_and_punctuation_do_not_matter(shared, notes, name, query):
    folder, ids = notes
    assert shared.call("memory search", folder, query=query)[0]["id"] == ids[name]


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("config", "what does PARSE_CONFIG do?"),
        ("chinese", "数据库连接池多大"),
        ("japanese", "キャッシュを削除する"),
    ],
)
def test_they_are_injected_too(shared, notes, name, prompt):
    folder, ids = notes
    assert ids_in(shared.session(folder).prompt(prompt)) == [ids[name]]


@pytest.mark.slow
def test_a_long_memory_is_found_by_its_middle_which_is_what_is_shown(shared, project):
    filler = " ".join(f"Step {n} of the tidy-up renamed some variables." for n in range(150))
    needle = "The webhook signature check rejects payloads whose clock skew exceeds five minutes."
    shared.session(project).turn("Tidy up the service", f"{filler} {needle} {filler}")
    shared.settle()
    assert needle in shared.session(project).prompt("why is the webhook signature rejected?")


def test_use_and_age_reorder_ties_but_never_bury_the_only_answer(full_user):
    project, now = full_user.folder(), time.time()
    text = "The release checklist lives in the wiki"  # with full stops that the model reads alike
    full_user.load(
        project,
        {
            "id": "only",
            "text": "Backups are encrypted with the offline key",
            "time": now - 999 * DAY,
        },
        {"id": "old", "text": f"{text}.", "time": now - 300 * DAY},
        {"id": "new", "text": f"{text}\uff0e", "time": now},
        {"id": "used", "text": f"{text}\ufe52", "time": now - 300 * DAY, "uses": 9, "used": now},
    )

    def scores():
        found = full_user.call("memory search", project, query="release checklist")
        return {memory["id"]: memory["score"] for memory in found}

    assert list(faded := scores())[:3] == ["used", "new", "old"]
    assert ids_in(full_user.session(project).prompt("how are backups encrypted?")) == ["only"]
    full_user.settle()
    assert full_user.json("memory", "show", "only")["uses"] == 1
    full_user.cli("config", "set", "memory.half_life_days", "0")
    assert scores()["old"] > faded["old"]


def test_filters_by_kind_age_and_tag(full_user):
    project, now = full_user.folder(), time.time()
    full_user.load(
        project,
        {"id": "a", "text": "The deploy script needs the VPN", "kind": "gotcha", "tags": ["ops"]},
        {"id": "b", "text": "The deploy script moved to tools", "time": now - 40 * DAY},
        {
            "id": "c",
            "text": "Fixed quoting in the deploy script",
            "kind": "fix",
            "tags": ["ops", "x"],
        },
    )
    for flags, setting, expected in [
        ("--kind fix", 'recall_kinds = ["fix"]', "c"),
        ("--tag ops --tag x", 'require_tags = ["ops", "x"]', "c"),
        ("--days 30", "max_age_days = 30", "ac"),
    ]:
        full_user.configure(f"[memory]\n{setting}")
        for command in (["list"], ["search", "deploy"]):
            found = full_user.json("memory", *command, *flags.split(), cwd=project)
            assert sorted(memory["id"] for memory in found) == list(expected)
        context = full_user.session(project).prompt("the deploy script")
        assert sorted(ids_in(context)) == list(expected)


def test_progressive_mode_gives_one_short_line_to_expand(full_user):
    full_user.configure("[memory]\nprogressive = true")
    project = full_user.folder()
    reply = "The cause was a missing index. " + "More detail follows here. " * 40
    full_user.session(project).turn("Why is the orders page so slow?", reply)
    full_user.settle()
    context = full_user.session(project).prompt("the orders page is slow again")
    (entry,) = [line for line in context.splitlines() if line.startswith("[")]
    assert (len(entry) <= 200, "missing index" in entry, "memory_get" in context) == (True,) * 3
    assert reply.strip() in full_user.json("memory", "show", *ids_in(context))["text"]


def code(name):
    return "".join(f"{name}_{number} = {number}\n" for number in range(60))


def test_a_memory_whose_file_has_changed_a_lot_or_gone_is_marked_and_sinks(shared):
    project = shared.repository()
    for name, reply in (("b.py", "It is in the client."), ("a.py", "The retry backoff doubles.")):
        (project / name).write_text(code(name[0]))
        shared.session(project).turn("How does the retry backoff work?", reply, edits=[name])
        shared.settle()
    best, second = shared.call("memory search", project, query="retry backoff")
    assert best["commit"] == git(project, "rev-parse", "HEAD")
    path = project / best["files"][0]

    def context():
        return shared.session(project).prompt("how does the retry backoff work")

    path.write_text(
        "import os\r\n" + path.read_text().replace("\n", "\r\n    ").replace("= 7", "= 8")
    )
    assert "stale" not in context()
    path.write_text(code("rewritten"))
    assert f"possibly stale: {path.name} has changed a lot" in context()
    path.unlink()
    eventually(lambda: f"possibly stale: {path.name} is gone" in context())
    assert ids_in(context()) == [second["id"], best["id"]]
    assert "is gone" in shared.cli("memory", "show", best["id"], cwd=project).stdout


def test_an_imported_memory_is_held_against_its_commit(shared):
    project = shared.repository()
    (project / "a.py").write_text(code("a"))
    git(project, "add", "-A")
    git(project, "commit", "-qm", "a")
    commit = git(project, "rev-parse", "HEAD")
    shared.load(project, {"text": "backoff doubles", "files": ["a.py"], "commit": commit})
    assert "stale" not in shared.call("memory search", project, query="backoff")[0]
    (project / "a.py").write_text(code("b"))
    assert "changed" in shared.call("memory search", project, query="backoff")[0]["stale"]


@pytest.mark.parametrize(
    ("query", "days_ago", "named"),
    [
        ("what broke yesterday", 1, True),
        ("what broke yesterday", 9, False),
        ("the outage on 3 June 2026", 7, True),
        ("the outage in May", 20, True),
        ("it may march on", 20, False),
        ("on 2026-13-45 or 31 February", 1, False),
    ],
)
def test_dates_named_in_a_query(query, days_ago, named):
    now = 1781092800  # 10 June 2026
    assert (
        any(start <= now - days_ago * DAY <= end for start, end in named_dates.spans(query, now))
        == named
    )


def test_why_explains_each_candidate_and_shows_no_secret(shared, project):
    note = shared.remember(project, "The orders page is slow without the customer index")
    other = shared.remember(project, "Invoices are numbered by year")
    session = shared.session(project)
    context = session.prompt("the orders page is slow, password=hunter2hunter2")
    session.prompt("the orders page is still slow")
    session.prompt("run the tests")
    chore, again, first = shared.json("why", cwd=project)
    assert [(c["id"], c["kept"], c["verdict"]) for c in first["candidates"]] == [
        (note, True, "given"),
        (other, False, "too little evidence"),
    ]
    assert first["tokens"] == pytest.approx(len(context) / 4, abs=3)
    assert (again["candidates"][0]["verdict"], again["tokens"]) == ("already in the session", 0)
    assert chore["passed_over"] == "the prompt names no subject"
    shown = shared.cli("why", cwd=project).stdout
    assert (f"[{note}]" in shown, "hunter2" in shown) == (True, False)
    assert shared.json("why", cwd=shared.folder()) == []


def test_caution_trades_recall_for_quiet(full_user):
    project = full_user.folder()
    note = full_user.remember(project, NOTES["config"])
    for caution, expected in [(0.7, []), (0, [note])]:
        full_user.configure(f"[memory]\ncaution = {caution}")
        context = full_user.session(project).prompt("what if the settings file is blank?")
        assert ids_in(context) == expected


def test_a_short_entry_gives_the_cause_not_the_preamble(full_user):
    full_user.configure("[memory]\nprogressive = true")
    project, question = full_user.folder(), "the deploy workflow is failing in CI"
    reply = (
        "I started by reading the deploy workflow and the CI logs, then the Dockerfile.\n\n"
        "## Root cause\nThe base image no longer ships libssl.\n\n## Changes\nI pinned it."
    )
    full_user.session(project).turn(question, reply)
    full_user.settle()
    assert "libssl" in full_user.session(project).prompt(question + " again")


def test_other_languages_are_gated_by_their_keywords(shared, project):
    pool = shared.remember(project, "数据库连接池为什么总是超时？因为最大连接数太小。")
    invoice = shared.remember(project, "Pourquoi la facture est vide ? Le modèle est absent.")
    for prompt, expected in [
        ("连接池又超时了", [pool]),
        ("今天的天气又变了", []),
        ("la facture est encore vide", [invoice]),
        ("Pourquoi le bouton est rouge ?", []),
    ]:
        assert ids_in(shared.session(project).prompt(prompt)) == expected, prompt
