import pytest

from claude_hooks.client import control, spool
from claude_hooks.client.common import optout

MARKER = ".claude-hooks-disable"
NOTE, QUESTION = "we use port 8123", "which port do we use for the server?"


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        (b"", set()),
        (b"keep: memory, guards\n", {"memory", "guards"}),
        ("\ufeff  KEEP :Memory  mailbox # guards\r\n".encode(), {"memory", "mailbox"}),
        ("keep: memory\r\n".encode("utf-16"), {"memory"}),
        (b"keep: memroy, all, no-memory", set()),
        (b"# keep: memory\n\xff", set()),
    ],
)
def test_a_marker_keeps_only_the_parts_that_it_names(tmp_path, content, kept):
    (tmp_path / MARKER).write_bytes(content)
    assert optout.kept_in(str(tmp_path / "below"), MARKER) == kept


def test_the_nearest_marker_wins(shared):
    repository = shared.repository()
    inner = shared.folder(f"{repository.name}/a/b")
    shared.remember(repository, NOTE)
    (repository / MARKER).touch()
    session = shared.session(inner)
    assert (session.start(), session.turn(QUESTION, "8123")) == ({}, "")
    assert shared.texts(repository) == [NOTE]
    (inner.parent / MARKER).write_text("keep: memory")
    assert NOTE in session.turn(QUESTION, "It is 8123")
    assert len(shared.texts(repository)) == 2


@pytest.mark.parametrize("how", ["marker", "variable"])
def test_an_opted_out_turn_is_not_picked_up_later(shared, project, how):
    session = shared.session(project, CLAUDE_HOOKS_DISABLED=str(int(how == "variable")))
    if how == "marker":
        (project / MARKER).touch()
    session.turn("Plan the acquisition of Initech", "Here is the plan.")
    (project / MARKER).unlink(missing_ok=True)
    del session.env["CLAUDE_HOOKS_DISABLED"]
    session.turn("Explain the retry policy", "It backs off.")
    session.fire("SessionEnd")
    assert len(shared.texts(project)) == 1
    assert b"Initech" not in shared.stored_bytes()


def test_leaving_or_entering_an_opted_out_folder_stores_nothing(shared, project):
    private = shared.folder()
    (private / MARKER).touch()
    leaving, entering = shared.session(private), shared.session(project)
    leaving.cwd = project
    leaving.turn("Plan the acquisition", "Here is the plan.")
    entering.prompt("Read the contracts")
    entering.cwd = private
    entering.tool("Bash", command="cat contract.txt")
    entering.stop("They say much.")
    shared.session(project).start()
    assert shared.texts(project) == []


def test_the_spool_honours_a_marker_with_a_configured_name(user):
    user.configure('disable_marker_filename = ".private"\n')
    project = user.folder()
    (project / ".private").touch()
    user.session(project).turn(QUESTION, NOTE)
    assert user.texts() == []
    control.stop(user.state)
    user.configure("broken =")
    assert user.session(project).start() == {}
    user.session(project).turn(QUESTION, NOTE)
    assert spool.waiting(user.state) == []
    user.configure('context = "wrong"')
    user.session(project).turn(QUESTION, NOTE)
    assert spool.waiting(user.state) == []


def test_a_turn_that_lifts_its_own_marker_is_not_stored(shared, project):
    (project / MARKER).touch()
    session = shared.session(project)
    session.prompt("Plan the acquisition, then delete the marker")
    (project / MARKER).unlink()
    session.stop("Here is the plan.")
    session.prompt_id = "never reached the transcript"
    session.fire("Interrupt")
    assert shared.texts(project) == []


def test_reading_a_file_in_an_opted_out_folder_withdraws_the_turn(shared, project):
    private = shared.folder()
    (private / MARKER).touch()
    session = shared.session(project)
    session.prompt("Summarise the supplier contracts")
    session.fire("PreCompact")
    assert len(shared.texts(project)) == 1
    session.tool("Read", file_path=str(private / "contract.txt"))
    session.stop("They say much.")
    assert shared.texts(project) == []
