import json
import os
import shutil
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import in_full_run
from tests.support import history
from tests.support.servers import free_port
from tests.support.stand_ins.upstream import Upstream, whole

HOSTILE = '<img src=x onerror="document.title=1"> invoices round half up'


@pytest.fixture
def page(request):
    program = in_full_run(request, shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page, errors = browser.new_page(viewport={"width": 1240, "height": 860}, locale="en-US"), []
        page.on("pageerror", lambda error: errors.append(error))
        expect.set_options(timeout=20_000)
        yield page
        browser.close()
    assert not errors


def opened(user):
    user.use(dashboard={"listen_port": free_port()})
    return json.loads(user.run("claude-hooks-dashboard", "--json").stdout)


def photograph(page, name, whole_page=True):
    """Set SCREENSHOTS to a folder to see them; docs/dashboard.png is "usage"."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=whole_page)


def get(url, **headers):
    try:
        with urlopen(Request(url, headers=headers)) as response:
            return response.status, response.read()
    except HTTPError as error:
        with error:
            return error.code, error.read()


def test_usage_empty_then_full_by_keyboard_in_the_dark_and_on_a_phone(user, page):
    page.goto(opened(user)["url"])
    expect(page.get_by_text("No requests in this period")).to_be_visible()
    history.a_fortnight(user)
    page.get_by_role("button", name="Refresh").press("Enter")
    for text in (
        "claude-opus-5-6",
        "Explore",
        "per-turn-control",
        "58%",
        "simplest fix",
        "/src/billing",
    ):
        expect(page.locator("main")).to_contain_text(text)
    photograph(page, "usage", whole_page=False)
    reading = page.locator(".reading").first
    today = reading.inner_text()
    page.locator(".plot").first.press("ArrowLeft")
    expect(reading).not_to_have_text(today)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.locator("#theme").press("Enter")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    photograph(page, "usage-dark")
    page.set_viewport_size({"width": 360, "height": 740})
    photograph(page, "usage-narrow", whole_page=False)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_memory_can_be_searched_edited_pinned_and_forgotten_and_stays_text(full_user, page):
    user, shop = full_user, full_user.repository("shop", "https://example.com/acme/shop")
    user.remember(shop, HOSTILE)
    session = user.session(shop)
    session.turn("Why is the orders page slow?", "The cause was a missing index.", edits=["a.sql"])
    user.settle()
    user.session(shop).prompt("the orders page is slow again")
    session.fire("PreToolUse", tool_name="Bash", tool_input={"command": "pkill -f '<b>server'"})
    page.goto(opened(user)["url"])
    for tab, text in (
        ("Prompts", "1 of 2 given"),
        ("Health", "pkill -f '<b>server'"),
        ("Memory", HOSTILE),
    ):
        page.get_by_role("link", name=tab).press("Enter")
        expect(page.locator("main")).to_contain_text(text)
        expect(page.get_by_text("Checking…")).to_have_count(0)
        photograph(page, tab.lower())
    page.get_by_label("Search memories").fill("rounding of bills")
    page.get_by_label("Search memories").press("Enter")
    expect(page.get_by_text("Nearest first")).to_be_visible()
    found = page.locator("details").first
    found.locator("summary").press("Enter")
    found.get_by_role("button", name="Edit").press("Enter")
    page.get_by_label("Text of the memory").fill("Invoices round half to even")
    found.get_by_role("button", name="Save").press("Enter")
    found.get_by_role("button", name="Pin", exact=True).press("Enter")
    expect(found).to_contain_text("pinned")
    assert [m["text"] for m in user.memories(shop) if m["pinned"]] == [
        "Invoices round half to even"
    ]
    found.get_by_role("button", name="Forget").press("Enter")
    found.get_by_role("button", name="Erase").press("Enter")
    expect(page.locator("#toast")).to_have_text("Forgotten.")
    assert len(user.memories(shop)) == 1 and page.title() == "claude-hooks"


def test_a_project_without_a_remote_is_shown_by_its_folder(full_user, page):
    full_user.remember(folder := full_user.repository(), "The kiln is fired on Mondays")
    full_user.session(folder).prompt("when is the kiln fired?")
    page.goto(opened(full_user)["url"])
    for tab in ("Prompts", "Memory"):
        page.get_by_role("link", name=tab).press("Enter")
        expect(page.get_by_label("Project")).to_contain_text(str(folder))
        expect(page.locator("summary small")).to_contain_text(str(folder))


def test_a_page_on_another_origin_can_read_and_change_nothing(user, page):
    memory, link = user.remember(user.home, "a note"), opened(user)
    page.goto(link["url"])
    expect(page.get_by_text("No requests")).to_be_visible()
    forget = json.dumps({"command": "memory forget", "arguments": {"ids": [memory]}})
    with Upstream() as stranger:
        stranger.answer = whole(b"<p>Hello", "Content-Type: text/html")
        page.goto(stranger.url)
        script = """async ([address, body]) => [
            await fetch(`${address}/api/summary.json`).then(() => "read", () => "refused"),
            await fetch(`${address}/api/command`, {method: "POST", mode: "no-cors", body})
                .then((answer) => answer.text(), () => ""),
        ]"""
        assert page.evaluate(script, [link["address"], forget]) == ["refused", ""]
    assert user.texts() == ["a note"]
    other = page.context.browser.new_page()
    other.goto(link["url"])  # which has been used
    expect(other.get_by_text("not signed in")).to_be_visible()


@pytest.mark.slow
def test_the_predecessors_routes_need_the_token(user):
    history.a_fortnight(user)
    address = (link := opened(user))["address"]
    token = {"Authorization": "Bearer " + (user.state.root / "dashboard-token").read_text()}
    assert token["Authorization"][7:] not in link["url"] and get(f"{address}/healthz") == (
        200,
        b"OK\n",
    )
    assert get(f"{address}/api/summary.json")[0] == 401
    assert get(f"{address}/api/summary.json", Host="example.com", **token)[0] == 403
    assert get(f"{address}/api/other.json", **token)[0] == 404
    assert get(f"{address}/..%2Fserver.py")[0] == 404

    def route(name):
        return json.loads(get(f"{address}/api/{name}", **token)[1])

    summary, days = route("summary.json"), route("daily.json?days=7")
    assert summary["last_7d"]["requests"] == sum(day["request_count"] for day in days) > 0
    assert summary["burn"]["seven_day"]["utilization"] == 0.58
    assert route("ratelimit.json")["state"]["five_hour_utilization"] == 0.37
    assert route(f"agents.json?date={days[1]['date']}")[0]["agent_name"] == "main"
    assert route(f"models.json?date={days[1]['date']}")[0]["model"] == "claude-opus-5-6"
    assert len(route("betas.json")) == 2 and "sp_simplest_fix_per_1k" in route("sp_effort.json")[0]
    assert "error" in route("daily.json?days=x") and "error" in route("agents.json?date=soon")
    user.cli("dashboard", "--stop")
    with pytest.raises(OSError, match="refused"):
        get(address)
