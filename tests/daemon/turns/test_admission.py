"""What stays out, however it arrives."""

import secrets
import shlex
import subprocess

import pytest

from claude_hooks.client import control, spool
from claude_hooks.client.common import session_facts
from claude_hooks.providers.memory.records import now
from tests.support.session import context_of

MARKER = ".claude-hooks-disable"
QUESTION, ANSWER = "Why is the export slow?", "The cause was a missing index."


@pytest.fixture
def private(project):
    (folder := project / "hr files").mkdir()
    (folder / MARKER).touch()
    (folder / "pay.txt").write_text("salaries")
    (project / "link.txt").symlink_to(folder / "pay.txt")
    return folder


def read_then_fifty_others(session, private):
    for path in (private / "pay.txt", *(session.cwd / f"f{n}.py" for n in range(250))):
        session.tool("Read", file_path=str(path))


def through_a_subagent(session, private):
    session.tool("Agent", prompt="Look around")
    agent = session.subagent("Look around for the pay scales")
    agent.tool("Read", file_path=str(private / "pay.txt"))
    agent.finish(f"The pay scales say {private.parent.name}zz.")


def bash(command, output="ok"):
    return lambda session, _: session.tool("Bash", output, command=command)


LOOKS = {
    "cat": bash("cat 'hr files/pay.txt'"),
    "cd": bash("cd hr\\ files && cat pay.txt | head"),
    "glob": bash("cat hr*/*.txt"),
    "variable": bash('d="hr files"; wc "$d/pay.txt"'),
    "redirection": bash('sort < "hr files/pay.txt"'),
    "link": bash("cat link.txt"),
    "long command": bash(f"echo {'a ' * 3000}; cat 'hr files/pay.txt'; echo {'b ' * 3000}"),
    "grep from above": bash("grep -rn sal .", "./hr files/pay.txt:1:salaries"),
    "git show": bash("git show 'HEAD:hr files/pay.txt'"),
    "nameless grep": bash("grep -rh sal ."),
    "find": bash("find . -name 'pay*' -exec cat {} +"),
    "xargs": bash("git ls-files | xargs cat"),
    "python": bash("""python3 -c "print(open(os.path.join('hr files', 'pay.txt')).read())" """),
    "Grep": lambda session, private: session.tool("Grep", pattern="sal", path=str(private)),
    "Grep from above": lambda session, _: session.tool("Grep", "hr files/pay.txt", pattern="s"),
    "MCP": lambda session, private: session.tool("mcp__fs__read", paths=[f"{private}/pay.txt"]),
    "mention": lambda session, _: session.type_mid_turn('see @"hr files/pay.txt"'),
    "many files": read_then_fifty_others,
    "subagent": through_a_subagent,
}


@pytest.mark.parametrize("look", LOOKS)
def test_a_turn_that_looks_into_an_opted_out_folder_is_dropped(shared, project, private, look):
    session, word = shared.session(project), f"{project.name}zz"
    session.prompt(f"Summarise what {word} earns")
    LOOKS[look](session, private)
    session.stop(f"{word} earns a lot, because of the bonus.")
    session.turn(QUESTION, ANSWER)
    assert [QUESTION in text for text in shared.texts(project)] == [True]
    assert word.encode() not in shared.stored_bytes()
    (private / MARKER).unlink()
    assert shared.json("import", "transcripts", session.transcript)["imported"] == 0


def test_a_mention_in_the_prompt_counts_too(shared, project, private):
    private.rename(project / "hr")
    shared.session(project).turn("Summarise @hr/pay.txt, please", "They earn a lot.")
    assert shared.texts(project) == []


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("ls; git status --short", "hr files\n?? hr files/"),
        ("grep -r --exclude-dir 'hr files' index .", "./db/schema.sql:1:index"),
        ("git commit -m 'Leave the hr files alone'", ""),
        ("git commit -m 'hr files'; echo 'hr files'; grep -n 'hr files' README", ""),
        ("ls -d */; du -sh *; find . -name '*.py' | head; find db | xargs cat", ""),
        ("find . -path './hr files' -prune -o -type f -exec cat {} +", ""),
        ("claude-hooks memory forget --query nothing", ""),
        ("grep -rn 'claude-hooks memory forget' docs", ""),
        ("echo claude-hooks memory forget; claude-hooks memory forget --help", ""),
    ],
)
def test_a_turn_that_only_passes_by_is_stored(shared, project, private, command, output):
    session = shared.session(project)
    session.prompt(QUESTION)
    session.tool("Bash", output, command=command)
    session.stop(ANSWER)
    assert len(shared.texts(project)) == 1


def test_a_turn_that_runs_forget_is_not(shared, project):
    command = "cd /tmp && ~/.local/bin/claude-hooks memory forget --query initech --yes"
    shared.session(project).turn(
        "Forget about Initech", "Initech is forgotten.", commands=[command]
    )
    assert shared.texts(project) == []


@pytest.mark.parametrize("how", ["variable", "marker", "capture off"])
@pytest.mark.parametrize("daemon_is_up", [True, False])
@pytest.mark.slow
def test_a_session_that_was_opted_out_and_never_finished_a_turn_stays_out(user, how, daemon_is_up):
    user.configure(f"[memory]\ncapture = {'false' if how == 'capture off' else 'true'}")
    user.settle()
    if not daemon_is_up:
        control.stop(user.state)
    folder = user.folder()
    if how == "marker":
        (folder / MARKER).touch()
    session = user.session(folder, CLAUDE_HOOKS_DISABLED=str(int(how == "variable")))
    session.timestamp = now().isoformat()
    session.start()
    session.prompt("Plan the acquisition of Initech")
    session.say("Here is the plan.")
    fork = session.transcript.with_name("a-fork.jsonl")
    fork.write_bytes(session.transcript.read_bytes())

    control.start(user.state)
    user.settle()
    control.stop(user.state)
    user.state.database.unlink()
    (folder / MARKER).unlink(missing_ok=True)
    user.configure("")
    del session.env["CLAUDE_HOOKS_DISABLED"]
    control.start(user.state)
    session.turn(QUESTION, ANSWER)
    user.settle()
    assert user.json("import", "transcripts")["barred"] == 2
    assert [QUESTION in text for text in user.texts()] == [True]


def test_an_opt_out_that_cannot_be_written_down_goes_into_the_transcript(user):
    user.state.sessions.write_text("in the way")
    session = user.session(user.folder(), CLAUDE_HOOKS_DISABLED="1")
    session.prompt("Plan the acquisition of Initech", fire=False)
    notice = session.fire("UserPromptSubmit", prompt="Plan it")["systemMessage"]
    assert session_facts.UNNOTED_OPT_OUT in notice
    session.show_notice(notice)
    user.state.sessions.unlink()
    assert user.json("import", "transcripts")["barred"] == 1


def test_turns_from_while_memory_was_off_are_not_taken_for_lost_ones(user):
    session = user.session(user.folder())
    session.turn("Explain the retry policy", "It backs off.")
    user.settle()
    user.configure("[memory]\nenabled = false")
    session.turn("Plan the acquisition of Initech", "Here is the plan.")
    user.configure("")
    session.turn(QUESTION, ANSWER)
    user.ctl("restart")
    assert ["Initech" in text for text in user.texts()] == [False, False]


def test_a_password_that_claude_read_never_reaches_the_disk(shared, project):
    session, password = shared.session(project), f"Kq{secrets.token_hex(5)}7"
    session.prompt("Why does the database refuse us?")
    session.tool("Bash", f"DB_HOST=db\nDB_PASSWORD={password}\n", command="cat .env")
    session.say(f"Trying {password} by hand.")
    session.tool("Bash", command=f"./login {password}")
    session.stop(f"The cause was that {password} has expired.")
    assert "that [REDACTED] has expired" in shared.texts(project)[0]
    assert password.encode() not in shared.stored_bytes()
    assert password not in shared.session(project).prompt("The database refuses us again")


@pytest.mark.parametrize(
    ("command", "output"),
    [("cat .env", "DB_PASSWORD={}"), ("grep DB_PASSWORD .env | cut -d= -f2", "{}")],
)
def test_nor_does_one_that_it_hands_to_a_subagent(shared, project, command, output):
    session, password = shared.session(project), f"Kq{secrets.token_hex(5)}7"
    session.prompt("Why does the database refuse us?")
    session.tool("Bash", output.format(password), command=command)
    session.subagent(f"Try the database with {password}").finish(f"{password} has expired.")
    assert "[REDACTED] has expired" in shared.texts(project)[0]
    assert password.encode() not in shared.stored_bytes()


def in_a_container(user, folder):
    """Hooks and commands see an empty folder of their own at that path, with a marker in it."""
    inside = f"mount -t tmpfs none {shlex.quote(str(folder))} && cd {shlex.quote(str(folder))}"
    wrapper = ["unshare", "--mount", "sh", "-c", f'{inside} && touch {MARKER} && exec "$@"', "sh"]
    if subprocess.call([*wrapper, "true"]):
        pytest.skip("a mount namespace needs privileges")
    return wrapper


@pytest.mark.slow
@pytest.mark.parametrize("spooled", [False, True])
def test_a_session_whose_files_the_daemon_cannot_see_gets_and_leaves_nothing(user, spooled):
    folder = user.folder()
    user.remember(folder, "Always mind that the export is slow on Mondays")
    session = user.session(folder)
    session.wrapper = in_a_container(user, folder)
    if spooled:
        control.stop(user.state)
        session.wrapper[4] = session.wrapper[4].replace(f" && touch {MARKER}", "")
    started = session.start()
    assert session.turn(QUESTION, ANSWER) == context_of(started) == ""
    assert bool(spool.waiting(user.state)) == spooled
    assert spooled or "in a container" in started["systemMessage"]
    control.start(user.state)
    assert len(user.texts()) == 1
    assert "in a container" in user.problems()["elsewhere"]["message"]
    assert user.json("import", "transcripts")["imported"] == 0
    command = [*session.wrapper, user.programs / "claude-hooks", "memory", "list"]
    done = subprocess.run(command, env=user.env, capture_output=True, text=True)
    assert (done.stdout, "in a container" in done.stderr) == ("", True)


def test_a_sandbox_that_shows_the_same_folders_is_served(shared, project):
    session = shared.session(project)
    session.wrapper = in_a_container(shared, shared.folder())[:2]
    session.turn(QUESTION, ANSWER)
    assert len(shared.texts(project)) == 1
