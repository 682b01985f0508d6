import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client.common import install_record
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries, settings


def ours(*events, python="python"):
    wanted = [entries.Registration(event, "", 2, 5, "pass") for event in events]
    return {one.event: entries.group_for(one, python, "site", "state") for one in wanted}


def apply(steps):
    for step in steps:
        step.apply()
    return len(steps)


event_names = st.sampled_from(["Stop", "SessionStart", "PreToolUse"])
their_hooks = st.fixed_dictionaries({"command": st.text(max_size=5)}) | st.integers()
their_groups = st.fixed_dictionaries({"hooks": st.lists(their_hooks, max_size=2)}) | st.none()
their_settings = st.fixed_dictionaries(
    {"model": st.text(max_size=3)},
    optional={
        "hooks": st.dictionaries(event_names, st.lists(their_groups, min_size=1), min_size=1)
    },
)


@given(their_settings, st.sets(event_names), st.sets(event_names))
def test_merging_is_idempotent_and_can_be_undone(theirs, first, second):
    merged = entries.merged(entries.merged(theirs, ours(*first, python="old")), ours(*second))
    assert sorted(event for event, _ in entries.registered(merged)) == sorted(second)
    assert entries.merged(merged, ours(*second)) == merged
    assert entries.merged(merged, {}) == theirs


def test_a_hook_that_the_user_put_in_our_group_stays():
    merged = entries.merged({}, ours("Stop"))
    merged["hooks"]["Stop"][0]["hooks"].append({"command": "notify.sh"})
    assert entries.merged(merged, {}) == {
        "hooks": {"Stop": [{"hooks": [{"command": "notify.sh"}]}]}
    }


@pytest.fixture
def state(tmp_path):
    return State(tmp_path / "state")


@pytest.mark.parametrize(
    "original", [b"", b'{"a":1}', '\ufeff{\r\n\t"é": "\\ud83d",\r\n\t"hooks": {}\r\n}'.encode()]
)
def test_an_untouched_file_is_restored_byte_for_byte(tmp_path, state, original):
    path = tmp_path / "settings.json"
    path.write_bytes(original)
    apply(settings.plan_hooks(state, path, ours("Stop")))
    assert [backup.read_bytes() for backup in tmp_path.glob("*.bak")] == [original]
    assert (b"\r\n\t" in path.read_bytes()) == (b"\r\n\t" in original)
    apply(settings.plan_hooks(state, path, ours("Stop", "SessionStart")))
    assert apply(settings.plan_hooks(state, path, ours("Stop", "SessionStart"))) == 0
    apply(settings.plan_removal(state, path))
    assert path.read_bytes() == original and not any(tmp_path.glob("*.bak"))


@pytest.mark.parametrize("rewired", [False, True])
def test_a_change_made_meanwhile_survives_removal(tmp_path, state, rewired):
    path = tmp_path / "settings.json"
    apply(settings.plan_hooks(state, path, ours("Stop")))
    path.write_text(json.dumps(settings.load(path) | {"model": "haiku"}))
    if rewired:
        apply(settings.plan_hooks(state, path, ours("SessionStart")))
    apply(settings.plan_removal(state, path))
    assert settings.load(path) == {"model": "haiku"} and any(tmp_path.glob("*.bak"))


def test_a_file_that_its_owner_made_read_only_is_left_to_them(tmp_path, state):
    (path := tmp_path / "settings.json").write_text("{}")
    path.chmod(0o444)
    (step,) = settings.plan_hooks(state, path, ours("Stop"))
    assert "is read-only" in step.by_hand and '"Stop"' in step.by_hand
    with pytest.raises(UserError, match="is read-only"):
        settings.update(path, lambda found: found.update(model="haiku"))
    assert path.read_text() == "{}"


def test_a_symlink_stays_a_symlink_and_the_mode_is_kept(tmp_path, state):
    real, link = tmp_path / "dotfiles.json", tmp_path / "settings.json"
    real.write_text("{}")
    real.chmod(0o640)
    link.symlink_to(real.name)
    apply(settings.plan_hooks(state, link, ours("Stop")))
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert "Stop" in real.read_text()
    apply(settings.plan_removal(state, link))
    assert (link.is_symlink(), real.read_text()) == (True, "{}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"a": 1, // why\n}', "line 2"),
        (b"[]", "JSON object"),
        (b'{"hooks": []}', "not an object"),
        (b'{"hooks": {"Stop": {}}}', "not a list"),
        (b'{"a": NaN}', "NaN"),
        ("{}".encode("utf-16"), "UTF-16"),
        (b'{"\xe9": 1}', "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_refused(tmp_path, state, content, cause):
    path = tmp_path / "settings.json"
    path.write_bytes(content)
    with pytest.raises(UserError, match=cause):
        settings.plan_hooks(state, path, ours("Stop"))


def test_backups_do_not_pile_up_and_the_original_stays(tmp_path, state):
    (path := tmp_path / "settings.json").write_bytes(b'{"a":1}')
    for event in ("Stop", "SessionStart") * 6:
        apply(settings.plan_hooks(state, path, ours(event)))
    assert len(list(tmp_path.glob("*.bak"))) in (6, 7)  # within a clock's tick, any may seem first
    apply(settings.plan_removal(state, path))
    assert path.read_bytes() == b'{"a":1}'


@pytest.mark.parametrize("original", [None, b'{"a":1}'])
def test_a_change_made_while_the_plan_is_shown_survives_removal(tmp_path, state, original):
    path = tmp_path / "settings.json"
    if original:
        path.write_bytes(original)
    apply(settings.plan_hooks(state, path, ours("Stop")))
    steps = settings.plan_removal(state, path)
    path.write_text(json.dumps(settings.load(path) | {"model": "haiku"}))
    apply(steps)
    assert settings.load(path) == json.loads(original or "{}") | {"model": "haiku"}


def test_a_file_of_ours_that_was_moved_and_linked_back_leaves_no_dead_link(tmp_path, state):
    apply(settings.plan_hooks(state, path := tmp_path / "settings.json", ours("Stop")))
    path.symlink_to(path.rename(tmp_path / "dotfiles.json"))
    apply(settings.plan_removal(state, path))
    assert json.loads(path.read_text()) == {}


def test_a_folder_is_no_longer_read_once_its_hooks_were_removed_by_hand(tmp_path, state):
    apply(settings.plan_hooks(state, path := tmp_path / "settings.json", ours("Stop")))
    assert install_record.environments(state, {})[1:] == [{"CLAUDE_CONFIG_DIR": str(tmp_path)}]
    path.unlink()
    apply(settings.plan_removal(state, path))
    assert install_record.environments(state, {}) == [{}]
