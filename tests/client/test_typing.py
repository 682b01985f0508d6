"""What people type at the command line, beyond what the help says."""

import pytest


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("search carts", "`claude-hooks memory search`"),
        ("timeline", "`claude-hooks memory timeline`"),
        ("memory delete x", "did you mean forget?"),
        ("memory wrong x", "`claude-hooks memory mark ID wrong`"),
        ("memory serach x", "did you mean search?"),
    ],
)
def test_a_near_miss_names_the_command(shared, words, meant):
    assert meant in shared.cli(*words.split(), code=2).stderr


def test_a_text_and_a_query_need_no_quotes(shared, project):
    added = shared.json(
        "memory", "add", *["the", "kiln", "is", "fired", "on", "Mondays"], cwd=project
    )
    assert added["text"] == "the kiln is fired on Mondays"
    found = shared.json("memory", "search", "-k", "1", "when", "is", "the", "kiln", cwd=project)
    assert found[0]["id"] == added["id"]


def test_edit_opens_the_editor_and_loses_no_text(shared, project):
    memory, other = shared.remember(project, "port 8123"), shared.remember(project, "port 9000")

    def edit(editor, code=0):
        return shared.cli("memory", "edit", memory, env={"VISUAL": editor}, code=code)

    assert "Nothing was changed" in edit("true").stdout
    assert "nothing was changed" in edit("false", code=1).stderr
    edit("perl -pi -e s/8123/8124/")
    refused = edit("perl -pi -e s/8124/9000/", code=1).stderr
    assert f"memory {other} already has" in refused and "\nport 9000" in refused
    assert sorted(shared.texts(project)) == ["port 8124", "port 9000"]


def test_an_edit_of_an_older_version_is_refused(shared, project):
    memory = shared.remember(project, "port 1")
    version = shared.call("memory show", id=memory)["version"]
    shared.call("memory edit", id=memory, text="port 2", if_version=version)
    late = shared.cli("memory", "edit", memory, "port 3", "--if-version", version, code=1)
    assert "has changed since" in late.stderr and shared.texts(project) == ["port 2"]
