import importlib
import re
import runpy
import shlex
import tomllib
from unittest.mock import Mock

import msgspec

from claude_hooks.client import parser
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import options
from claude_hooks.daemon import sessions
from claude_hooks.daemon.admin.predecessor import ADAPTERS
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.serving import dispatch
from claude_hooks.daemon.registry import PACKAGES, REGISTRY
from tests.support.isolation import CHECKOUT
from tests.support.user import write_files

PAGES = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")]


def test_the_reference_page_is_current():
    render = runpy.run_path(str(CHECKOUT / "scripts/reference.py"))["render"]
    page = (CHECKOUT / "docs/reference.md").read_text()
    assert page == render(), "run .venv/bin/python scripts/reference.py"


def test_every_command_and_parameter_is_typed_and_described():
    own = [command for feature in REGISTRY for command in feature.load().commands]
    adapted = [command for adapter in ADAPTERS.values() for command in adapter.load()]
    for command in own + adapted:
        assert command.summary
        for parameter in command.flat_parameters():
            msgspec.json.Decoder(parameter.annotation)
        assert all(p["help"] or p["type"] == "secret" for p in command.describe()["parameters"])


def test_each_flag_that_a_feature_declares_is_the_installers_and_fits_its_command():
    parsed = vars(options.parse([], "install"))
    for feature in REGISTRY:
        for flag in feature.install_flags:
            assert flag.name in parsed
            (command,) = [one for one in feature.load().commands if one.name == flag.command]
            command.bind({**flag.arguments, **({flag.parameter: "x"} if flag.parameter else {})})


def test_links_between_pages_resolve():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            assert (file := page.parent / target if target else page).exists(), (page.name, target)
            assert not anchor or anchor in anchors_of(file), (page.name, target, anchor)


def test_every_command_in_an_example_is_understood():
    described = [command.describe() for one in REGISTRY for command in one.load().commands]
    catalogue = {"version": "", "commands": described, "groups": {}, "everyday": {}}
    text = "".join(page.read_text() for page in PAGES)
    examples = "".join(re.findall(r"(?s)```(?:sh|console)\n(.*?)```", text))
    lines = re.findall(r"(?m)^(?:\$ )?claude-hooks ([^|>\n]*)", examples)
    assert len(lines) > 100
    for line in lines:
        words = shlex.split(line, comments=True)
        if words[0] == "install":
            options.parse(words[1:], "install")
        elif words[0] == "uninstall":
            options.parse_uninstall(words[1:])
        elif words != ["--version"]:
            parser.build(catalogue, words).parse_args(words)  # exits if it is not


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text().lower())
    return [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_core_group_is_what_is_on_by_default():
    assert all(
        (one.group == "core") == (not one.config or one.config().enabled) for one in REGISTRY
    )


def test_import_linter_knows_every_feature():
    contracts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (independent,) = [one for one in contracts["contracts"] if one["type"] == "independence"]
    packages = {f"claude_hooks.daemon.{name}" for name in PACKAGES if name != "memory"}
    assert set(independent["modules"]) == packages


async def test_the_example_of_a_feature_works(tmp_path, monkeypatch):
    page = (CHECKOUT / "docs/architecture.md").read_text()
    files = re.findall(r"(?s)```python\n# daemon/sessions/(\S+)\n(.*?)```", page)
    write_files(tmp_path, dict(files) | {"state/config.toml": "[motd]\nenabled = true"})
    monkeypatch.setattr(sessions, "__path__", [*sessions.__path__, str(tmp_path)])
    feature = importlib.import_module(f"{sessions.__name__}.motd").FEATURE
    features = RunningFeatures(State(tmp_path / "state"), [feature], Mock())
    runtime = features.runtime
    await features.start()
    try:
        outcome = await dispatch.handle(runtime, {}, {}, b'{"hook_event_name": "SessionStart"}')
        assert b"Hello." in outcome.output
        _, command = features.find_command("motd")
        assert command.describe()["parameters"][0]["flag"] == "--loud"
        report = await command.function(runtime, None, **command.bind({"loud": True}))
        assert report.text == "HELLO."
    finally:
        await features.close()
