import pytest

from claude_hooks.daemon.admin.dashboard.markdown import document_of, tree_of


def words(nodes):
    return "".join(one if isinstance(one, str) else words(one["children"]) for one in nodes)


def elements(nodes):
    for node in (one for one in nodes if not isinstance(one, str)):
        yield node
        yield from elements(node["children"])


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <!-- hidden -->",
        "[here](javascript:alert(1)) [there](file:///etc/hosts) [near](src/a.py) <mailto:a@b.c>",
        "[note]: https://example.com/a",
        "pkg/__init__.py has &lt; and _private_",
    ],
)
def test_what_is_not_plain_formatting_stays_as_it_was_written(text):
    assert words(tree_of(text)) == text
    assert [one["tag"] for one in elements(tree_of(text))] == ["p"]


def test_a_picture_is_only_a_link_and_single_line_breaks_are_kept():
    found = list(elements(tree_of("one\n![chart](https://example.com/a.png)")))
    assert [one["tag"] for one in found] == ["p", "br", "a"]
    assert found[-1]["href"] == "https://example.com/a.png"


@pytest.mark.parametrize("text", ["> " * 500 + "deep", "*" * 3000 + "deep" + "*" * 3000])
def test_text_that_is_nested_too_deeply_is_shown_whole(text):
    assert tree_of(text) == [{"tag": "pre", "children": [text]}]


@pytest.mark.parametrize(
    "text",
    [
        "## Prompt\nsee ```\n```\na < b\n\n## Result\n**Fixed.**\n\n## Commands\n- `make`",
        '<observation ts="2027-01-01">\n<prompt>see ```\n```\na &lt; b</prompt>\n'
        "<result>**Fixed.**</result>\n<commands><command>make</command></commands>\n</observation>",
    ],
)
def test_a_task_is_in_parts_in_either_form_and_an_open_fence_ends_with_its_part(text):
    parts = {part["role"]: words(part["nodes"]) for part in document_of(text)}
    assert parts == {"prompt": "see ```a < b", "result": "Fixed.", "details": "make"}
