"""Work of several turns, and work that overturns other work. None of these texts was fitted to."""

import json

import pytest

from claude_hooks.daemon.memory.text.conflicts import only_retells
from tests.support.session import ids_in
from tests.support.user import eventually, write_files

TRACE = "KeyError: 'currency' in billing/totals.py line 41 when the nightly invoice run starts"
WRONG = "The currency key was missing from the defaults, so I added it to settings.py."
REAL = "The real cause is that legacy accounts have no locale row. Totals now fall back to EUR."


def work(user, project, *turns, edits=()):
    session = user.session(project)
    for prompt, reply in turns:
        session.turn(prompt, reply, edits=edits)
    user.settle()
    return session


def exported(user, project):
    return list(map(json.loads, user.cli("memory", "export", cwd=project).stdout.splitlines()))


def test_a_failed_fix_and_the_real_one_are_one_memory_that_leads_with_the_real_one(shared, project):
    session, sources = shared.session(project), []
    for prompt, reply in ((TRACE, WRONG), ("still broken", REAL)):
        session.turn(prompt, reply, edits=["billing/totals.py"])
        sources.append(f"{session.id}/{session.prompt_id}")
    session.turn("commit this", "Committed as 4be1c07.", commands=["git commit -am fix"])
    shared.settle()
    (memory,) = exported(shared, project)
    assert (memory["sources"], memory["title"]) == (sources, TRACE)
    given = shared.session(project).prompt(TRACE)
    assert f"Result: {REAL} Did not hold: {WRONG}" in given


def test_a_decision_that_a_later_session_changed_comes_after_the_change(shared, project):
    cap = "Go with a 30 second cap on the retry backoff"
    work(shared, project, (cap, "The retry backoff is capped at 30 seconds."), edits=["retry.py"])
    work(shared, project, ("make it 10", "The backoff cap is now 10 seconds."), edits=["retry.py"])
    new, old = (memory["id"] for memory in shared.memories(project))
    given = shared.session(project).prompt("Did we go with a 30 second cap on the retry backoff?")
    assert ids_in(given) == [new, old]
    assert f"changed later, in {new}" in given.splitlines()[3]
    found = shared.call("memory search", project, query=cap)
    assert [memory["id"] for memory in found] == [new, old]
    assert new in shared.call("memory show", project, id=old)["stale"]

    shared.call("memory forget", project, ids=[new])
    assert "changed later" not in shared.session(project).prompt(cap)


def test_an_option_that_was_chosen_by_number_is_given_by_name(shared, project):
    options = "1. Cron on the host\n2. A Celery beat\n3. A systemd timer\n\nI recommend 1."
    work(shared, project, ("How should we schedule the sitemap job?", options), ("3", "Done."))
    given = shared.session(project).prompt("How did we decide to schedule the sitemap job?")
    assert ("A systemd timer" in given, "I recommend 1" in given) == (True, False)


def test_another_subject_in_the_same_session_is_another_memory(shared, project):
    session = shared.session(project)
    session.turn(TRACE, REAL, edits=["billing/totals.py"])
    session.turn("Give the avatar picker rounded corners", "They are rounded.", edits=["ui/a.css"])
    assert len(shared.memories(project)) == 2


def test_a_finding_is_kept_though_it_was_made_on_the_way_through_a_chore(shared, project):
    cause = "The suite hangs because the fixture never closes its Redis connection pool."
    session = shared.session(project)
    session.prompt("run the tests")
    session.say("Let me run the whole suite and look at what it prints.")
    session.tool("Bash", command="pytest")
    session.say(cause)
    session.tool("Bash", command="pytest -k 'not redis'")
    session.stop("Done.")
    (text,) = shared.texts(project)
    assert (cause in text, "Let me" in text) == (True, False)
    assert cause in shared.session(project).prompt("why does the suite hang on the Redis fixture?")


@pytest.mark.parametrize(
    "question",
    [
        "What did we decide about retries last week?",
        "Was haben wir zu den Wiederholungsversuchen entschieden?",
        "关于重试我们之前是怎么定的？",
    ],
)
def test_a_question_about_the_past_is_answered(shared, project, question):
    decision = "Failed webhooks are retried four times, then parked."
    work(shared, project, ("Should a failed webhook be sent again?", decision))
    work(shared, project, (TRACE, REAL))
    assert decision in shared.session(project).prompt(question)


def test_a_new_session_can_ask_where_work_stopped_but_a_reply_is_not_searched(shared, project):
    work(shared, project, ("Give the avatar picker rounded corners", "They are rounded."))
    session = work(shared, project, (TRACE, REAL))
    newest, _ = shared.memories(project)
    assert ids_in(shared.session(project).prompt("so where did we stop?")) == [newest["id"]]
    assert session.prompt("yes, go ahead with 2 and 3") == ""
    assert shared.json("why", cwd=project)[0]["passed_over"] == "the prompt names no subject"


def test_forgetting_a_task_erases_all_its_turns_and_bars_them_from_an_import(shared, project):
    session = work(shared, project, (TRACE, WRONG.replace("settings", "zanzibar")), ("nope", REAL))
    (memory,) = shared.memories(project)
    assert len(memory["sources"]) == 2
    shared.call("memory forget", project, ids=[memory["id"]])
    assert b"zanzibar" not in shared.stored_bytes()
    assert shared.json("import", "transcripts", session.transcript)["imported"] == 0


def test_a_rewound_step_leaves_its_task_as_it_was_before(shared, project):
    session = shared.session(project)
    session.chained = True
    session.turn(TRACE, WRONG)
    (before,), line = shared.memories(project), session.last_line
    session.turn("still broken", REAL)
    assert REAL in shared.texts(project)[0]
    session.last_line = line
    session.turn("thanks", "You're welcome.")
    (after,) = shared.memories(project)
    assert [after[name] for name in ("id", "text", "sources")] == [
        before[name] for name in ("id", "text", "sources")
    ]


def test_an_edited_task_is_not_written_over_by_its_next_step(shared, project):
    session = work(shared, project, (TRACE, WRONG), ("still broken", REAL))
    shared.call("memory edit", project, id=shared.memories(project)[0]["id"], text="My own words")
    session.turn("still broken", "Accounts without a country fail too; that is mended now.")
    newer, edited = shared.texts(project)
    assert ("without a country" in newer, edited) == (True, "My own words")


def test_an_imported_transcript_gives_the_same_task(shared, project):
    session = shared.session(project)
    session.turn(TRACE, WRONG, fire=False)
    session.turn("still broken", REAL, fire=False)
    assert shared.json("import", "transcripts", session.transcript)["imported"] == 2
    (text,) = shared.texts(project)
    assert text.index(REAL) < text.index("Did not hold") < text.index(WRONG)


@pytest.mark.parametrize(
    ("complaint", "thanks"),
    [
        ("nope, the run died the same way", "yep, that was it, ta"),
        ("nach wie vor kaputt", "jetzt klappt es, danke dir"),
        ("还是没用", "搞定了，多谢"),
    ],
    ids=range(3),
)
def test_thanks_are_no_conclusion_and_a_complaint_overturns_in_any_words(
    shared, project, complaint, thanks
):
    session = shared.session(project)
    session.turn(TRACE, WRONG, edits=["settings.py"])
    session.turn(complaint, REAL, edits=["billing/totals.py"])
    session.turn(thanks, "Glad it works!")
    shared.settle()
    assert f"Result: {REAL} Did not hold: {WRONG}" in shared.session(project).prompt(TRACE)


@pytest.mark.parametrize("question", ["where did we stop?", "wo waren wir?"])
def test_asking_where_work_stopped_is_no_work(shared, project, question):
    work(shared, project, (TRACE, REAL))
    recap = "We had just traced the failing totals in billing, and the fix is not committed yet."
    shared.session(project).turn(question, recap)
    (text,) = shared.texts(project)
    assert REAL in text


def test_an_answer_from_memory_is_not_stored_again_but_a_new_one_is(shared, project):
    decided = "Retries now stop after 30 seconds, because the gateway times out at 35."
    work(shared, project, ("Put a cap on the webhook retries", decided))
    retold = "We settled on stopping retries after 30 seconds, since the gateway times out at 35."
    shared.session(project).turn("what did we decide about the webhook retry cap?", retold)
    assert len(shared.texts(project)) == 1
    new = "Exponential backoff would hammer the queue less, but jitter made the tests unsteady."
    shared.session(project).turn("why did we pick a fixed webhook retry interval?", new)
    assert new in shared.texts(project)[0]


_CAP = "Webhook retries now stop after 30 seconds, because the gateway times out at 35 seconds."
_WHAT = "what did we decide about the webhook retries?"


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (_WHAT, _CAP.replace("30", "20")),
        (_WHAT, f"{_CAP} That note is outdated, though."),
        (_WHAT, "Webhook retries do not stop after 30 seconds."),
        (_WHAT, f"{_CAP}\nOptions:\n1. Lower it\n2. Add jitter"),
        (_WHAT, _CAP.replace("the gateway", "the Mailgun gateway")),
        (_WHAT.replace("?", ", given that it is 90 today?"), _CAP),
        (_WHAT.replace("?", ", given that billing moved to queues?"), _CAP),
    ],
)
def test_a_retelling_with_any_news_in_it_is_more_than_that(question, answer):
    assert only_retells(_CAP, _WHAT, _CAP) and not only_retells(_CAP, question, answer)


def test_a_complaint_overturns_the_fix_and_not_the_question_in_between(shared, project):
    session = shared.session(project)
    session.turn(TRACE, WRONG, edits=["billing/totals.py"])
    session.turn("why was the currency key missing?", "The defaults in settings.py were copied.")
    session.turn("still broken", REAL, edits=["billing/totals.py"])
    (text,) = shared.texts(project)
    assert text.count("Did not hold") == 1 and f"Did not hold: {TRACE}\n{WRONG}" in text


@pytest.mark.parametrize("how", ["forgotten", "opted out"])
def test_a_complaint_about_a_turn_that_is_not_kept_overturns_no_other(shared, project, how):
    write_files(project, {"private/.claude-hooks-disable": ""})
    session = shared.session(project)
    session.turn(TRACE, REAL, edits=["billing/totals.py"])
    file = "ui/avatar.css" if how == "forgotten" else "private/avatar.css"
    session.turn("Give the avatar picker rounded corners", "They are rounded.", edits=[file])
    if how == "forgotten":
        shared.call("memory forget", project, ids=[shared.memories(project)[0]["id"]])
    session.turn("still broken", "The theme overrode the radius.", edits=["ui/theme.css"])
    texts = shared.texts(project)
    assert len(texts) == 2 and "Did not hold" not in "".join(texts)
    assert not any(memory["revises"] for memory in shared.memories(project))


@pytest.mark.slow
def test_a_task_that_was_edited_elsewhere_swallows_no_later_turn(full_user):
    user, project = full_user, full_user.folder()
    session = work(user, project, (TRACE, WRONG), edits=["billing/totals.py"])
    user.call("memory edit", project, id=user.memories(project)[0]["id"], text="Added a default.")
    user.ctl("stop")
    for path in user.state.root.glob("state.db*"):  # so the log does not know of the edit
        path.unlink()
    user.ctl("start")
    session.turn("still broken", REAL, edits=["billing/totals.py"])
    assert REAL in "".join(user.texts(project))


def test_a_question_that_was_broken_off_is_not_given_as_its_own_answer(shared, project):
    work(shared, project, ("What can we use for feature flags?", "We went with Unleash."))
    question, session = "which feature flag service did we pick?", shared.session(project)
    session.prompt(question)
    session.fire("SessionEnd", reason="other")
    shared.settle()
    given = shared.session(project).prompt(question)
    assert len(ids_in(given)) == 1 and "Unleash" in given


def test_tasks_stored_without_the_model_are_linked_once_it_is_there(user, model):
    project, cap = user.folder(), "Go with a 30 second cap on the retry backoff"
    work(user, project, (cap, "The retry backoff is capped at 30 seconds."), edits=["retry.py"])
    work(user, project, ("make it 10", "The backoff cap is now 10 seconds."), edits=["retry.py"])
    user.add_model(model)
    user.call("model load")
    user.session(project).start()
    assert eventually(lambda: user.memories(project)[0]["revises"])
