import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import MASK
from claude_hooks.daemon.memory.commands.import_rows import LineSplitter
from claude_hooks.daemon.memory.store.intake import redacted
from claude_hooks.daemon.memory.text.timestamps import parse_time


def load(user, project, *rows, code=0):
    data = "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows).encode()
    return user.cli("memory", "import", "-", cwd=project, stdin=data, code=code)


def test_export_then_import_loses_nothing(shared, project, full_user):
    shared.session(project).turn("Why is it slow?", "An index.\u2028" * 200, edits=["a.py"])
    load(shared, project, {"text": "é", "tags": ["x"], "metadata": {"a": [1, None, {"b": ""}]}})
    shared.settle()
    exported = shared.cli("memory", "export", "--vectors", cwd=project).stdout
    assert "Imported 2" in load(full_user, None, exported).stdout
    assert full_user.cli("memory", "export", "--vectors", "--all").stdout == exported
    assert "2 already stored" in load(full_user, None, exported).stdout


def test_a_vector_is_reused_only_from_the_active_embedder(shared, project):
    vector = [1.0] + [0.0] * 383
    embedders = ["granite-embedding-107m-multilingual", "another"]
    load(shared, project, *({"text": e, "embedder": e, "embedding": vector} for e in embedders))
    shared.settle()
    rows = shared.cli("memory", "export", "--vectors", cwd=project).stdout.splitlines()
    assert [json.loads(row)["embedding"] == vector for row in rows] == [True, False]


def test_a_bad_row_is_reported_by_line_while_the_rest_load(shared, project):
    rows = [{"text": "one"}, "", "{oops", {"note": "x"}, {"text": "t", "time": "soon"}]
    done = load(shared, project, *rows, {"text": "f", "files": 3}, {"Text": "two"}, code=1)
    assert [line.split(":")[0] for line in done.stderr.splitlines() if "line" in line] == [
        f"-, line {number}" for number in (3, 4, 5, 6)
    ]
    assert sorted(shared.texts(project)) == ["one", "two"]


def test_an_option_overrides_the_rows_project_and_a_taken_id_is_replaced(shared, project):
    taken = shared.remember(shared.folder(), "the original")
    row = json.dumps({"id": taken, "text": "a copy", "project": "elsewhere"})
    shared.cli("memory", "import", "-", "--project", project, stdin=row.encode())
    assert shared.texts(project) == ["a copy"]
    assert shared.call("memory show", id=taken)["text"] == "the original"


def test_imported_secrets_are_redacted(shared, project):
    load(shared, project, {"text": "password=hunter22", "metadata": {"api_key": "hunter23"}})
    assert b"hunter2" not in shared.stored_bytes()


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(4, 40),
)
def test_any_encoding_line_ending_and_chunking_gives_the_same_lines(encoding, newline, size):
    data, lines = newline.join(['{"é"}', "", " ", "😀\u2028x"]).encode(encoding), LineSplitter()
    chunks = [*(data[at : at + size] for at in range(0, len(data), size)), b""]
    assert [one for chunk in chunks for one in lines.feed(chunk)] == [
        (1, '{"é"}'),
        (4, "😀\u2028x"),
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14T15:00:00Z",
        "2026-03-14 15:00",
        "2026-03-14_15:00",
        "2026-W11-6T15:00",
        "2026-03-14T17:00:00+02:00",
        "2026/03/14 15:00",
        "14.03.2026 15:00",
        "3/14/2026 3:00 PM",
        "March 14, 2026 10:00 -0500",
        "2026-03-14T15:00:00.000000+00:00",
        "20260314T150000Z",
        "Sat, 14 Mar 2026 15:00:00 GMT",
        "14 Mar 2026 17:00 GMT+0200",
        "20260314150000",
        202603141500,
        1773500400,
        "1773500400000",
    ],
)
def test_other_date_spellings_mean_the_same(spelling):
    assert parse_time(spelling).isoformat() == "2026-03-14T15:00:00+00:00"


@pytest.mark.parametrize(
    "spelling",
    [
        "01/02/2026",
        "March 14",
        "2024 14:30",
        "Tuesday 2024",
        "15:00",
        "14 Mar 2026 1:00 CST",
        7,
        2026,
        "9" * 400,
    ],
)
def test_a_date_that_would_need_a_guess_is_refused(spelling):
    with pytest.raises(UserError, match="time"):
        parse_time(spelling)


def test_metadata_is_redacted_by_its_labels_and_otherwise_kept():
    harmless = {"pass": "first", "max_token": "4096", "token_count": 7, "key": "PROJ-12"}
    secret = {"password": 123456, "secret": {"prod": ["hunter"]}, "ghp_" + "a1" * 18: True}
    assert redacted(harmless) == harmless
    assert redacted(secret) == {"password": MASK, "secret": {"prod": [MASK]}, MASK: True}


def test_numbers_and_flags_written_as_text_are_read(shared, project):
    load(
        shared, project, {"text": "one", "uses": "3", "pinned": "true"}, {"text": "2", "uses": 4.0}
    )
    read = {m["text"]: (m["uses"], m["pinned"]) for m in shared.memories(project)}
    assert read == {"one": (3, True), "2": (4, False)}


def test_another_tools_fields_are_kept_or_named(shared, project):
    theirs = {"source": "wiki", "owner": "ops"}
    rows = [{"text": text, "created_at": "2025-05-06"} | theirs for text in ("one", "two")]
    done = load(shared, project, *rows, {"text": "three", "metadata": {"a": 1}, "votes": 2})
    assert "votes" in done.stderr
    stored = {m["text"]: m for m in shared.memories(project)}
    assert [stored[text]["metadata"] for text in ("one", "two", "three")] == [
        theirs,
        theirs,
        {"a": 1},
    ]
    assert stored["two"]["time"][:10] == "2025-05-06"


def test_an_edit_made_elsewhere_replaces_ours_and_a_changed_row_is_named(shared, project, user):
    shared.session(project).turn("Which port does staging use?", "Port 8123.")
    (memory,) = shared.memories(project)
    changed = load(shared, project, memory | {"text": "Staging uses 9000"})
    assert f"`memory edit` on {memory['id']}" in changed.stdout
    load(user, None, memory)
    edited = user.json("memory", "edit", memory["id"], "Staging uses 9999")
    load(shared, project, edited, memory)
    assert shared.memories(project) == [edited]


@pytest.mark.slow
def test_a_long_file_is_redacted_kept_in_order_and_its_faults_are_named(user):
    """Such a file is parsed in the worker process, several batches ahead."""
    lines = [
        json.dumps({"text": f"order {number}", "id": f"row{number}"}) for number in range(3000)
    ]
    lines = [line + " " * 1000 for line in lines]
    lines[1500] = json.dumps({"text": "password=Tr0ub4dor-horse9", "id": "row1500"})
    lines[2500] = "{broken"
    report = user.json("memory", "import", "-", stdin="\n".join(lines).encode(), code=1)
    assert report["imported"] == 2999 and [one["line"] for one in report["errors"]] == [2501]
    stored = [json.loads(line) for line in user.cli("memory", "export").stdout.splitlines()]
    assert [one["id"] for one in stored] == [f"row{n}" for n in range(3000) if n != 2500]
    assert b"Tr0ub4dor" not in user.stored_bytes()
