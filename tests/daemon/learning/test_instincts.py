import json

import pytest

from tests.support.user import User


@pytest.fixture(scope="module")
def learner(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("learner")).wire()
    user.cli("enable", "instincts")
    yield user
    user.close()


def mend(user, folder, line, edit=True):
    session = user.session(folder)
    session.prompt(f"Get the quokka tests green, attempt {line}")
    error = f"Exit code 1\n/tmp/a{line}/cache.py:{line}: KeyError: 'ttl'"
    session.tool("Bash", error, failed=True, command="pytest -q")
    if edit:
        session.tool("Edit", file_path=str(folder / "settings.py"))
    session.tool("Bash", command="pytest")
    for _ in range(2):
        session.stop("The default for ttl was missing.")
    user.settle()
    return session


def test_confidence_grows_with_repeats_and_shrinks_with_forgetting(learner):
    mend(learner, folder := learner.folder(), 1, edit=False)
    assert learner.call("instincts", folder) == []
    sessions = [mend(learner, folder, line) for line in (2, 3, 4)]
    (instinct,) = learner.call("instincts", folder)
    assert (instinct["seen"], instinct["confidence"]) == (3, 0.76)
    with open(instinct["file"]) as file:
        text = file.read()
    assert text.startswith("---\nconfidence: 0.76") and "Look at settings.py. The default" in text
    assert len(learner.memories(folder, tag=["instinct"])) == 1
    learner.call("memory forget", folder, session=sessions[-1].id, yes=True)
    assert learner.call("instincts", folder)[0]["seen"] == 2
    assert learner.memories(folder, tag=["instinct"]) == []


def test_a_correction_and_permission_decisions_become_learnings(learner):
    session = learner.session(folder := learner.folder())
    session.turn("Add a cache to the exporter", "Added, in Redis.")
    session.prompt("No, that belongs in the importer")
    session.tool("Bash", "The user doesn't want to proceed", failed=True, command="make deploy")
    session.write(
        "assistant", [{"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "make"}}]
    )
    approval = {"decision": "accept", "source": "user_temporary"}
    session.write(
        "user", [{"type": "tool_result", "tool_use_id": "a"}], permissionDecision=approval
    )
    session.stop("Moved.")
    session.turn("No, thanks, that is all", "Fine.")
    learned = {one["tags"][1]: one["text"] for one in learner.memories(folder, tag=["learning"])}
    assert learned.keys() == {"correction", "refused", "approved"}, json.dumps(learned)
    assert (
        "belongs in the importer" in learned["correction"] and "exporter" in learned["correction"]
    )
    assert "`make deploy`" in learned["refused"] and "`make`" in learned["approved"]


def test_a_refusal_is_left_to_the_memory_warnings_while_they_are_on(learner):
    def refusals_learnt():
        session = learner.session(folder := learner.folder())
        session.prompt("Ship the exporter to staging")
        session.tool("Bash", "The user doesn't want to proceed", failed=True, command="make deploy")
        session.stop("I have not deployed it.")
        return [
            one for one in learner.memories(folder, tag=["learning"]) if "refused" in one["tags"]
        ]

    learner.cli("enable", "memory_warnings")
    assert not refusals_learnt()
    learner.cli("disable", "memory_warnings")
    assert refusals_learnt()
