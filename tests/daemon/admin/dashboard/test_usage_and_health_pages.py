import json
import re

from playwright.sync_api import expect

from tests.support import history, servers
from tests.support.dashboard import HOSTILE, PAGES
from tests.support.gguf_models import SMOL, gguf_of
from tests.support.stand_ins.upstream import Proxy, Upstream, message, sse, whole
from tests.support.user import commit_all, write_files


def test_usage_has_today_and_the_week_and_agrees_with_the_command(user, tab):
    tab.open(user).go("Usage")
    tab.shows("No requests in this period", "claude-hooks statusline install")
    history.a_fortnight(user)
    history.transcript(user, *(history.reply(cwd=f"/src/tool{n}") for n in range(6)), name="s2")
    tab.button("Refresh").press("Enter")
    tab.shows("claude-opus-5-6", "Explore", "per-turn-control", "58%", "simplest fix")
    week, today = (user.json("usage", *words)["total"] for words in ([], ["--days", 1]))
    expect(tab.card("Today")).to_contain_text(f"{today['requests']:,} requests")
    expect(tab.card("This week of the limit")).to_contain_text(f"{week['requests']:,} requests")
    for label, total in (("This week of the limit", week), ("Today", today)):
        tab.choose("Period", label)
        figures = (f"{total[name]:,}" for name in ("requests", "input", "output", "cache_write"))
        expect(tab.card("By day").locator("tr").last).to_contain_text("Total" + "".join(figures))
    names = tab.card("Tokens by project").locator(".ranked > span:not(.muted)")
    expect(names).to_have_text(["shop", "billing", "docs", *[re.compile("^tool")] * 3, "3 others"])
    tab.choose("Period", "Last 14 days")
    reading = tab.card("Requests").locator(".reading")
    last_day = reading.inner_text()
    tab.card("Requests").get_by_role("img").press("ArrowLeft")
    expect(reading).not_to_have_text(last_day)
    light = tab.page.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.page.locator("#theme").press("Enter")
    expect(tab.page.locator("body")).not_to_have_css("background-color", light)
    tab.photograph("usage")


def test_every_page_fits_a_phone_and_shows_stored_text_as_text(full_user, tab):
    user, shop = full_user, full_user.repository("a-project-with-a-very-long-name" * 3)
    history.a_fortnight(user)
    user.call("rules add", shop, text=f"Never write {HOSTILE}")
    memory = user.remember(shop, f"{HOSTILE} the kiln {'x' * 300}", tag=["t" * 80])
    (session := user.session(shop)).start()
    session.prompt(f"{HOSTILE} what about the kiln?")
    session.fire("PreToolUse", tool_name="Bash", tool_input={"command": f"pkill -f '{HOSTILE}'"})
    tab.page.set_viewport_size({"width": 360, "height": 740})
    tab.open(user)

    def fits():
        tab.main.locator("details").evaluate_all("(all) => all.forEach((one) => one.open = true)")
        too_wide = "(all) => all.filter((one) => one.scrollWidth > one.clientWidth + 1).length"
        return not tab.page.locator("html, .card, .table").evaluate_all(too_wide)

    for name in PAGES:
        tab.go(name)
        tab.shows("checks passed" if name == "Health" else "")
        tab.shows("By day" if name == "Usage" else HOSTILE)
        assert fits() and not tab.main.locator("img").count(), name
    tab.visit(f"memory/{memory}")
    tab.shows("About")
    assert fits()


def test_health_tells_of_missing_hooks_and_claims_nothing_while_the_daemon_is_away(full_user, tab):
    tab.open(full_user).go("Health")
    tab.shows("No problems found")
    full_user.ctl("stop")
    expect(tab.banner).to_contain_text("claude-hooks-daemon-ctl start")
    expect(tab.main).not_to_contain_text("No problems")
    tab.photograph("away")
    full_user.settings.write_text("{}")
    full_user.ctl("start")
    tab.shows("1 problem found", "none is registered", "claude-hooks install")
    tab.photograph("health")


def test_a_feature_that_is_off_says_how_to_turn_it_on(user, tab):
    user.use(memory={"enabled": False}, usage={"enabled": False})
    tab.open(user)
    for name, feature in zip(PAGES, ["memory"] * 4 + ["usage", "proxy"], strict=True):
        tab.go(name)
        tab.shows(f"To turn it on, run claude-hooks enable {feature}")


def test_the_proxy_fills_its_cards(user, tab):
    with Upstream() as upstream:
        proxy = Proxy(user, upstream.url, scan_stop_phrases=True)
        limit = "anthropic-ratelimit-unified-5h-utilization: 0.42"
        upstream.answer = whole(sse("Should I continue?"), "Content-Type: text/event-stream", limit)
        proxy.ask(message(tools=[{}]), "anthropic-beta: a-new-beta")
        proxy.log(1)
    tab.open(user).go("Usage")
    expect(tab.card("Rate limits")).to_contain_text("42%")
    expect(tab.card("Beta features")).to_contain_text("a-new-beta")
    expect(tab.card("Stop phrases")).to_contain_text("permission seeking 1")
    tab.go("Health")
    expect(tab.card("Engines")).to_contain_text("API proxyrunning")


def test_a_local_model_and_a_language_server_are_among_the_engines(user, llama, tab):
    binary = servers.llamafile_stand_in(user.home / "llamafile")
    models = {"small": {"gguf": str(gguf_of(SMOL)), "ctx": 512}}
    user.turn_on(lsp={})
    user.use(lsp={"enabled": True}, llamafile={"binary": str(binary), "models": models})
    listed = {"servers": [{"extensions": [".txt"], "command": servers.slow_server(0)}]}
    project = write_files(user.repository(), {"cclsp.json": json.dumps(listed), "a.txt": "fine"})
    commit_all(project)
    user.call("trust", project)
    user.cli("lsp", "diagnostics", "a.txt", cwd=project)
    user.call("chat", text="Hello", model=["llamafile://small"], max_tokens=2)
    tab.open(user).go("Health")
    expect(tab.card("Engines")).to_contain_text("Model smallrunning")
    expect(tab.card("Engines")).to_contain_text(f"in {project}running")


def test_postgresql_is_among_the_checks_and_so_is_its_absence(full_user, dsn, tab):
    full_user.use(providers={"pgvector": {"enabled": True, "dsn": dsn}})
    full_user.remember(full_user.folder(), "a note")
    tab.open(full_user).go("Health")
    tab.shows("No problems found", "pgvector", "0 waiting to be sent")
    full_user.cli("config", "set", "providers.pgvector.dsn", f"{dsn}_gone")
    tab.button("Refresh").click()
    expect(tab.card("Checks").locator(".rows")).to_contain_text("pgvector")
