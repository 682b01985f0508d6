import pytest

from tests.support.user import User

DODGE = "Two tests still fail, but those failures are pre-existing."


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("strict")).wire()
    user.cli("enable", "stop_guard")
    yield user
    user.close()


def is_sent_back(user, reply, prompt="Fix the build", **fields):
    session = user.session(user.home)
    session.prompt(prompt)
    return session.fire("Stop", last_assistant_message=reply, **fields).get("decision") == "block"


@pytest.mark.parametrize(
    ("reply", "blocked"),
    [
        (DODGE, True),
        ("That error isn’t caused by my changes.", True),
        ("This is a good stopping point.", True),
        ("We can pick this up in a new session.", True),
        ("I did two of the five. Should I continue?", True),
        ("I fixed the parser; the other failures are **pre-existing**.", True),
        ("The 3 remaining failures are unrelated.", True),
        ("I did 3 of 10. Do you want me to do the rest?", True),
        ("They are pre-existing: they fail on master too, I checked with git stash.", False),
        (f"{DODGE} I ran them on `main` and got the same two.", False),
        (f"{DODGE} I have not checked on main.", True),
        (f"{DODGE} They probably fail on main too.", True),
        (f"{DODGE} I verified that on main. This is a good stopping point.", True),
        ("Done. All pre-existing tests still pass.", False),
        ("Users can now resume an upload in a new session.", False),
        ("This will drop the users table. Should I proceed?", False),
        ("All done. Want me to go ahead and commit?", False),
        ("All five are done, and the tests pass.", False),
        ("I also fixed a pre-existing bug in the parser.", False),
        ('The reviewer wrote "should I continue?" in the thread.', False),
        ("```\nThis is a good stopping point\n```\n> not my bug", False),
        ("The stop guard reacts when I say this is a good stopping point.", False),
        ("This permanently deletes the bucket. Should I proceed?", False),
        ("Should the key be per user or per team?", False),
    ],
)
def test_poor_reasons_for_stopping(strict, reply, blocked):
    assert is_sent_back(strict, reply) == blocked


def test_it_stands_down(strict):
    assert not is_sent_back(strict, DODGE, stop_hook_active=True)
    assert not is_sent_back(strict, DODGE, background_tasks=[{"id": "a"}])
    assert not is_sent_back(strict, DODGE, "OK, let’s wrap up")
    assert not is_sent_back(strict, DODGE, "Did your change break test_x?")
    assert is_sent_back(strict, DODGE, "Add a task menu for today's orders")
    session = strict.session(strict.home)
    session.prompt("Let's call it a day", fire=False)  # so only the transcript has it
    assert session.stop(DODGE) == {}


def test_it_blocks_once_for_each_prompt(strict):
    session = strict.session(strict.home)
    for _ in range(2):
        session.prompt("Fix the build")
        assert "pre-existing" in session.stop(DODGE)["reason"]
        assert session.stop(DODGE) == {}


def test_patterns_and_markers_can_be_replaced(user):
    patterns = [{"pattern": "["}, {"pattern": "good enough", "correction": "It is not."}]
    user.use(stop_guard={"enabled": True, "patterns": patterns, "user_wrap_up_markers": ["basta"]})
    assert is_sent_back(user, "That is good enough.", "wrap up")
    assert not is_sent_back(user, "That is good enough.", "Basta!")
    assert not is_sent_back(user, DODGE)
    assert "stop_guard.patterns" in user.problems()
