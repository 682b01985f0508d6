"""Ana shares through the repository, and Ben follows."""

import json
import uuid

import pytest

from tests.support.session import context_of
from tests.support.user import User, commit_all, git, write_files

FILE = ".claude-hooks/team.md"
OWN, THEIRS = "The user's standing rules", "Rules that teammates have shared"
RULE = "Always use pnpm for installing packages, never npm."
NOTE = "To roll back the billing service, run the quokka script and drain the ledger queue."
ASKING = "How do I roll back the billing service?"


@pytest.fixture(scope="module")
def people(tmp_path_factory, model):
    users = [User(tmp_path_factory.mktemp("home") / name).wire(model) for name in ("ana", "ben")]
    for user in users:
        (user.home / ".gitconfig").write_text(f"[user]\nname = {user.home.name.title()}\n")
        user.settle()
    yield users
    for user in users:
        user.close()


@pytest.fixture
def ana(people):
    people[0].origin = f"https://example.com/acme/{uuid.uuid4().hex}"
    people[0].shop = people[0].repository(origin=people[0].origin)
    return people[0]


@pytest.fixture
def ben(people, ana):
    user = people[1]
    user.shop = user.repository(origin=ana.origin, commit=False)
    git(user.shop, "pull", "-q", ana.shop)
    user.call("trust", user.shop)
    return user


def run(user, *words, **options):
    done = user.cli(*words, cwd=user.shop, **options)
    return done.stdout + done.stderr


def add_rule(user, text=RULE):
    return user.call("rules add", user.shop, text=text)["id"]


def publish(ana, ben, *ids):
    if ids:
        ana.call("memory share", ana.shop, ids=list(ids))
    commit_all(ana.shop)
    git(ben.shop, "pull", "-q", ana.shop)


def given_at_start(user, folder=None):
    return context_of(user.session(folder or user.shop).start())


def only(user):
    (memory,) = user.memories(user.shop)
    return memory


def test_what_was_chosen_reaches_a_teammate_under_its_authors_name(ana, ben):
    rule, note = add_rule(ana), ana.remember(ana.shop, NOTE, kind="gotcha")
    ana.remember(ana.shop, "My salary review is on Friday.")
    session = ben.session(ben.shop)
    session.start()
    assert f"> {RULE}" in run(ana, "rules", "share", rule)
    assert git(ana.shop, "status", "--short") == "?? .claude-hooks/"
    publish(ana, ben, note)
    assert "salary" not in (ben.shop / FILE).read_text()

    assert f"gotcha (shared by Ana): {NOTE}" in session.prompt(ASKING)
    assert "] Ana: To roll back" in session.output["systemMessage"]
    started = ben.session(ben.shop).start()
    assert THEIRS in context_of(started) and OWN not in context_of(started)
    assert f"(shared by Ana): {RULE}" in context_of(started)
    assert "rule shared by Ana" in started["systemMessage"] + session.output["systemMessage"]
    followed = ben.call("memory search", ben.shop, query="quokka")[0]
    assert followed["author"] == "Ana"
    for words in (["rules"], ["memory", "timeline"], ["memory", "search", "quokka"], ["why"]):
        assert "(shared by Ana)" in run(ben, *words)
    assert "Author   Ana" in run(ben, "memory", "show", followed["id"])
    assert "quokka" not in run(ben, "memory", "export")
    assert "is by Ana" in run(ben, "memory", "edit", followed["id"], "Mine now.", code=1)
    assert "is by Ana" in run(ben, "memory", "share", followed["id"], code=1)

    ana.call("trust", ana.shop)
    assert [one["author"] for one in ana.memories(ana.shop)] == ["", "", ""]
    assert THEIRS not in given_at_start(ana)


def test_of_a_task_only_the_request_and_the_conclusion_are_shared(ana, ben):
    session = ana.session(ana.shop)
    reply = f"{NOTE} See {ana.shop}/ops/back.sh, {ana.home}/notes.txt and session {session.id}."
    session.turn(ASKING, reply, edits=["ops/back.sh"], commands=["ssh bastion ./deploy"])
    said = run(ana, "memory", "share", only(ana)["id"])
    written = (ana.shop / FILE).read_text()
    assert "See ops/back.sh, ~/notes.txt and session SESSION." in written
    assert "bastion" not in written
    assert all(line in said for line in written.splitlines() if line.startswith((">", "- ")))
    publish(ana, ben)
    assert f"(shared by Ana): Asked: {ASKING} Result: To roll" in run(ben, "memory", "list")


def test_an_untrusted_clone_gives_nothing_and_says_so_once(ana, ben):
    publish(ana, ben, add_rule(ana))
    assert RULE in given_at_start(ben)
    ben.call("trust", ben.shop, revoke=True)
    assert not [one for one in ben.memories() if ana.origin.endswith(one["project"])]
    first, second = (ben.session(ben.shop).start() for _ in range(2))
    assert "claude-hooks trust" in first["systemMessage"]
    assert "claude-hooks trust" not in second["systemMessage"]
    assert "pnpm" not in json.dumps([first, second])


def test_each_branch_and_worktree_has_what_its_file_says(ana, ben):
    publish(ana, ben, add_rule(ana))
    git(ben.shop, "worktree", "add", "-q", "--detach", tree := ben.home / uuid.uuid4().hex)
    (tree / FILE).write_text((tree / FILE).read_text().replace("pnpm", "yarn"))
    assert "yarn" in (there := given_at_start(ben, tree)) and "pnpm" not in there
    assert "pnpm" in (here := given_at_start(ben)) and "yarn" not in here
    pretender = write_files(
        ben.folder(), {FILE: "## Rule\nUse bun.", ".git": (tree / ".git").read_text()}
    )
    assert "bun" not in given_at_start(ben, pretender)
    git(ben.shop, "checkout", "-q", "HEAD~")
    assert "pnpm" not in given_at_start(ben)


def test_sharing_again_updates_and_the_copy_is_named_until_it_is_unshared(ana, ben):
    note = ana.remember(ana.shop, NOTE, kind="general")
    publish(ana, ben, note)
    before, file = only(ben)["id"], str(ana.shop / FILE)
    assert file in run(ana, "memory", "edit", note, NOTE.replace("quokka", "wombat-4711x"))
    publish(ana, ben, note)
    assert only(ben)["id"] == before and "wombat" in only(ben)["text"]
    assert f"{file}: the team's" in run(ana, "memory", "mask", "--yes", stdin=b"wombat-4711x")
    assert f"{file}: shared at line" in run(ana, "memory", "forget", note)
    ana.call("trust", ana.shop)
    assert ana.memories(ana.shop) == []
    run(ana, "memory", "unshare", note)
    publish(ana, ben)
    assert ben.memories(ben.shop) == []


@pytest.mark.parametrize("how", ["mark", "drop", "forget"])
def test_an_entry_that_was_turned_down_stays_so(ana, ben, how):
    words = f"{NOTE} It takes {uuid.uuid4().int % 1000} seconds."
    publish(ana, ben, add_rule(ana, words) if how == "drop" else ana.remember(ana.shop, words))
    one = only(ben)["id"]
    verbs = {"mark": ["memory", "mark", one, "wrong"], "drop": ["rules", "drop", one]}
    run(ben, *verbs.get(how, ["memory", "forget", one]))
    assert git(ben.shop, "status", "--short") == ""
    text = (ben.shop / FILE).read_text()
    (ben.shop / FILE).unlink()
    assert ben.memories(ben.shop) == []
    (ben.shop / FILE).write_text(text.replace("seconds", "minutes"))
    assert "quokka" not in given_at_start(ben) + ben.session(ben.shop).prompt(ASKING)


def test_a_teammates_rule_and_the_users_own_leave_each_other_alone(ana, ben):
    opposite = "From now on use npm for installing packages, not pnpm."
    publish(ana, ben, add_rule(ana))
    own = add_rule(ben, opposite)
    before, _, after = given_at_start(ben).partition(THEIRS)
    assert opposite in before and RULE in after and "the newer" not in before + after
    run(ben, "rules", "drop", own)
    same = add_rule(ben)
    (ben.shop / FILE).unlink()
    assert [(one["id"], one["author"]) for one in ben.call("rules", ben.shop)] == [(same, "")]


def test_nothing_is_shared_unless_a_person_chooses_it(ana):
    rule = add_rule(ana)
    assert f"[{rule}] {RULE}" in run(ana, "rules", "share")
    unattended = {"CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}
    assert "attended" in run(ana, "rules", "share", rule, env=unattended, code=1)
    elsewhere = ana.remember(ana.repository(), NOTE)
    assert "another project" in run(ana, "memory", "share", rule, elsewhere, code=1)
    assert not (ana.shop / FILE).exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_written_by_hand_on_windows_is_followed_and_kept(ben, encoding):
    text = (
        "Ours.\r\n\r\n## Rule\r\n* author: Zoë\r\n\r\nNever push.\r\n\r\n## Staging\r\nIt naps.\r\n"
    )
    write_files(ben.shop, {FILE: text.encode(encoding)})
    found = {(one["author"], one["kind"], one["text"]) for one in ben.memories(ben.shop)}
    assert found == {
        ("Zoë", "preference", "Never push."),
        ("the team", "general", "Staging\nIt naps."),
    }
    ben.call("memory share", ben.shop, ids=[note := ben.remember(ben.shop, NOTE)])
    ben.call("memory unshare", ben.shop, ids=[note])
    assert (ben.shop / FILE).read_bytes() == text.encode(encoding.replace("16", "8"))


@pytest.mark.parametrize("fault", ["merge conflict at line 1", "2 MiB", "is a link", "not UTF-8"])
def test_a_file_that_cannot_be_read_loses_nothing_and_is_told_of(ana, ben, fault):
    publish(ana, ben, add_rule(ana))
    assert RULE in given_at_start(ben)
    file, outside = ben.shop / FILE, write_files(ben.folder(), {"private": "## Rule\nSecret."})
    file.unlink()
    if fault == "is a link":
        file.symlink_to(outside / "private")
    else:
        faulty = {"2 MiB": b"x" * (3 << 20), "not UTF-8": b"## Rule\nCaf\xe9."}
        file.write_bytes(faulty.get(fault, b"<<<<<<< HEAD\n## Rule\nSecret.\n=======\n>>>>>>> b\n"))
    before = file.read_bytes()
    assert RULE in (context := given_at_start(ben)) and "Secret" not in context
    assert fault in str(ben.problems())
    assert fault in run(ben, "memory", "share", ben.remember(ben.shop, NOTE), code=1)
    assert file.read_bytes() == before
    git(ben.shop, "checkout", "-q", FILE)
    given_at_start(ben)
    assert fault not in str(ben.problems())


def test_an_export_names_its_author_and_only_others_take_it_as_theirs(ana, ben):
    rule, own = add_rule(ana), add_rule(ben, "From now on use npm, not pnpm.")
    ana.call("memory pin", id=rule)
    (row,) = map(json.loads, run(ana, "memory", "export").splitlines())
    assert row["author"] == "Ana" and "- author: Ana" in run(ana, "memory", "export", "--markdown")
    mine = ben.call("memory show", id=own)
    replaced = {name: mine[name] for name in ("id", "text", "time")} | {"reason": "superseded"}
    ben.load(ben.shop, row | {"history": [replaced]})
    before, _, after = given_at_start(ben).partition(THEIRS)
    assert "use npm" in before and f"(shared by Ana): {RULE}" in after
    exported = map(json.loads, run(ben, "memory", "export").splitlines())
    assert {one["id"]: one["author"] for one in exported} == {own: "Ben", rule: "Ana"}

    ana.load(elsewhere := ana.folder(), row | {"project": ""})
    assert [one["author"] for one in ana.memories(elsewhere)] == [""]


def test_memories_under_another_of_the_users_names_become_theirs_with_their_pins(user):
    user.load(folder := user.folder(), {"text": NOTE, "author": "P. Example", "pinned": True})
    assert [(one["author"], one["pinned"]) for one in user.memories()] == [("P. Example", False)]
    user.use(memory={"other_names": ["p. example"]})
    assert [(one["author"], one["pinned"]) for one in user.memories(folder)] == [("", True)]


@pytest.mark.parametrize("form", ["lines", "markdown", "notes"])
def test_an_export_is_filtered_by_kind_tag_and_date(ana, form):
    fitting = {"text": "Quokka.", "kind": "fix", "tags": ["ops"], "time": "2026-03-02T12:00:00Z"}
    misfits = [{"kind": "gotcha"}, {"tags": []}, {"time": "2026-01-02T12:00:00Z"}]
    ana.load(ana.shop, fitting, *(fitting | one | {"text": f"Wombat {one}."} for one in misfits))
    folder = ana.folder()
    options = {"lines": [], "markdown": ["--markdown"], "notes": ["--markdown", "--to", folder]}
    filters = "--kind", "fix", "--tag", "ops", "--since", "2026-03-01"
    said = run(ana, "memory", "export", *filters, *options[form])
    said += "".join(note.read_text() for note in folder.rglob("*.md"))
    assert "Quokka" in said and "Wombat" not in said and "Ana" in said


def test_turning_the_feature_off_takes_back_what_it_gave(user):
    shop = write_files(user.repository(), {FILE: f"## Rule\n{RULE}"})
    user.call("trust", shop)
    for enabled in (True, False, True):
        user.use(team={"enabled": enabled})
        assert (RULE in given_at_start(user, shop)) is enabled


def test_a_warning_names_the_teammate_who_shared_it(user):
    user.turn_on(memory_warnings={})
    shop = write_files(user.repository(), {FILE: "## Rule\n- Author: Ana\n\nNever use npm."})
    user.call("trust", shop)
    (session := user.session(shop)).start()
    user.settle()
    output = session.fire("PreToolUse", tool_name="Bash", tool_input={"command": "npm install x"})
    assert "that Ana has shared" in output["hookSpecificOutput"]["permissionDecisionReason"]


def test_a_teammates_rule_is_announced_at_the_start_that_first_gives_it(ana, ben):
    publish(ana, ben, add_rule(ana, "Never deploy on a Friday."))
    started = ben.session(ben.shop).start()
    assert "on a Friday" in context_of(started) and "on a Friday" in started["systemMessage"]
