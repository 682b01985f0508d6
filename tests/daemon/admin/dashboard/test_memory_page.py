import re
from datetime import datetime, timedelta

from playwright.sync_api import expect

from tests.support.dashboard import HOSTILE, Tab

SHOP = "https://example.com/acme/shop"


def task(prompt, result, days=0, at="12:00", **fields):
    time = (
        f"{datetime.now() - timedelta(days=days):%Y-%m-%d}T{at}:00{datetime.now().astimezone():%z}"
    )
    return {"text": f"## Prompt\n{prompt}\n\n## Result\n{result}", "time": time} | fields


def a_week_of_work(user):
    shop = user.repository("shop", SHOP)
    first, second = {"session": "7d41c9e2-1"}, {"session": "b08a53f7-2"}
    user.load(
        shop,
        task(
            "Why is the orders page slow?",
            "Each row ran its own query for the customer. `list_orders` now joins them, and the"
            " page loads in 90 ms.",
            at="11:42",
            kind="fix",
            files=["orders/views.py", "orders/queries.py"],
            tags=["performance"],
            **first,
        ),
        task(
            "Should carts live in Redis or in PostgreSQL?",
            "In PostgreSQL. A cart must outlive a restart, and there is one service less to run.",
            at="10:15",
            kind="decision",
            pinned=True,
            **first,
        ),
        task(
            "The payment webhook sometimes charges twice",
            "The provider sends an event again after five seconds without an answer, so the"
            " handler must check `event_id` before it charges.",
            days=1,
            at="16:20",
            kind="gotcha",
            files=["payments/webhook.py"],
            **second,
        ),
        task(
            "Add a CSV export to the invoices list",
            "It streams from `/invoices.csv`, with the same filters as the list.",
            days=1,
            at="14:05",
            files=["invoices/export.py"],
            **second,
        ),
    )
    return shop


def test_the_timeline_is_by_day_and_session_and_can_be_narrowed_and_paged(full_user, tab):
    shop = a_week_of_work(full_user)
    full_user.load(shop, *(task(f"Old job {n}", "Done.", days=10 + n) for n in range(30)))
    tab.open(full_user)
    expect(tab.main.locator(".day > h2").nth(1)).to_have_text("Yesterday")
    expect(tab.main.locator(".session").first).to_contain_text("acme/shopSession 7d41c9e2")
    expect(tab.titles).to_have_count(25)
    tab.photograph("timeline")
    tab.link("Older").press("Enter")
    expect(tab.titles).to_have_count(9)
    tab.link("Old job 29").press("Enter")
    tab.link("← Memory").press("Enter")
    expect(tab.link("Old job 29")).to_be_focused()
    tab.choose("Period", "Last 7 days")
    expect(tab.titles).to_have_count(4)
    expect(tab.field("Period")).to_be_focused()
    tab.link("Session b08a53f7").click()
    expect(tab.titles).to_have_count(2)
    tab.choose("Kind", "Gotcha")
    expect(tab.titles).to_have_text(["The payment webhook sometimes charges twice"])
    tab.choose("State", "Pinned")
    tab.shows("Nothing matches")
    tab.link("Clear the search and filters").click()
    expect(tab.titles).to_have_count(25)
    full_user.load(shop, task("Work that has just ended", "Done.", at="23:59"))
    expect(tab.titles.first).to_have_text("Work that has just ended")


def test_a_search_finds_by_meaning_or_id_says_when_nothing_matches_and_makes_no_project(
    full_user, tab
):
    shop = a_week_of_work(full_user)
    carts = next(one["id"] for one in full_user.memories(shop) if one["pinned"])
    projects = full_user.call("project list")
    tab.open(full_user).page.keyboard.press("/")
    expect(tab.field("Search memories")).to_be_focused()
    tab.search("customers are billed two times by the webhook")
    expect(tab.titles.first).to_contain_text("charges twice")
    expect(tab.field("Search memories")).to_be_focused()
    tab.titles.first.click()
    tab.shows("payments/webhook.py", "Was it any help?")
    tab.link("← Memory").click()
    tab.search(carts[:5])
    tab.shows("Found by its id")
    expect(tab.titles.first).to_contain_text("Should carts live")
    tab.search("zebra quilting")
    tab.shows("Nothing matches “zebra quilting”")
    expect(tab.titles).to_have_count(0)
    tab.visit(f"memory?q=carts&project={full_user.folder()}")
    tab.shows("There is no project")
    tab.visit("memory/00000000")
    tab.shows("No such memory")
    assert full_user.call("project list") == projects


def test_the_address_survives_a_reload_a_restart_and_a_merge(full_user, tab):
    user, shop = full_user, a_week_of_work(full_user)
    user.remember(store := user.repository("store"), "The till closes at six")
    tab.open(user).choose("Project", "acme/shop")
    tab.choose("Period", "Last 14 days")
    tab.search("slow orders page")

    def is_as_it_was(project):
        expect(tab.field("Project").locator(":checked")).to_have_text(project)
        expect(tab.field("Period")).to_have_value("14")
        expect(tab.field("Search memories")).to_have_value("slow orders page")
        expect(tab.titles.first).to_have_text("Why is the orders page slow?")

    tab.page.reload()
    is_as_it_was("acme/shop")
    user.ctl("stop")
    expect(tab.banner).to_contain_text("The daemon is not answering")
    user.ctl("start")
    expect(tab.banner).to_be_empty()
    is_as_it_was("acme/shop")
    user.cli("project", "merge", shop, store)
    tab.page.reload()
    is_as_it_was("store")
    tab.go("Report")
    expect(tab.field("Project").locator(":checked")).to_have_text("store")
    expect(tab.field("Period")).to_have_value("14")


def test_a_memory_is_readable_stays_text_and_tells_what_became_of_it(user, tab):
    result = (
        f"Use **half even**. {HOSTILE}\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
        "[docs](https://example.com/d) [run](javascript:alert(1)) ![p](https://example.com/p.png)"
    )
    merged = {"id": "0ld0ld00", "text": "Totals are rounded", "reason": "merged"}
    user.load(
        user.folder(),
        task("Round them\nline two", result, 2, id="aaaa1111", session="s1", tags=[HOSTILE])
        | {"history": [merged | {"time": "2026-01-01T00:00:00Z"}]},
        task("Round half up after all", "Done.", id="bbbb2222", revises=["aaaa1111"]),
    )
    tab.open(user, "memory/aaaa")
    article = tab.main.locator("article")
    expect(article.locator("strong")).to_have_text("half even")
    expect(article.locator("td")).to_have_text(["1", "2"])
    assert article.locator(".prompt .prose").inner_text() == "Round them\nline two"
    expect(article.locator(".result")).to_contain_text(HOSTILE)
    expect(article.locator("a")).to_have_text(["docs", "p"])
    expect(tab.link("docs")).to_have_attribute("rel", "noreferrer")
    expect(tab.main.locator("img")).to_have_count(0)
    tab.shows("Session s1", f"#{HOSTILE}", "Later work seems to overturn this")
    tab.link("Round half up after all").click()
    expect(tab.card("About")).to_contain_text("Seems to overturnRound them")
    tab.page.go_back()
    tab.main.get_by_text("Merged into this one").click()
    tab.photograph("memory")
    tab.button("Reinstate").click()
    expect(tab.main.locator("h1")).to_have_text("Totals are rounded")
    assert len(user.texts()) == 3 and tab.page.title() == "Memory · claude-hooks"


def test_a_summary_keeps_its_heading_and_its_emoji(user, tab):
    user.remember(user.folder(), "# Release checklist\n\nFirst this. x" + "𠮷" * 400)
    tab.open(user)
    expect(tab.titles).to_have_text(["Release checklist"])
    expect(tab.main.locator(".summary")).to_contain_text("First this.")
    tab.search("release checklist")
    expect(tab.titles).to_have_text(["Release checklist"])
    assert tab.main.evaluate("(main) => main.textContent.isWellFormed()")
    assert "𠮷…" in tab.main.text_content()  # of two UTF-16 units, as an emoji is


def test_a_draft_outlives_a_change_of_page_and_a_reload_and_the_old_text_is_kept(user, tab):
    memory = user.remember(user.folder(), "Invoices round half up", kind="general")
    tab.page.on("dialog", lambda question: question.accept())
    tab.open(user, f"memory/{memory}").button("Edit").press("Enter")
    expect(tab.field("Text")).to_be_focused()
    tab.shows("The earlier text is kept")
    tab.field("Text").fill("Invoices round half to even")
    tab.field("Kind").select_option("decision")
    tab.field("Tags").fill("billing, money")
    tab.go("Usage")
    tab.page.reload()
    tab.shows("You have an unsaved draft")
    tab.link("Invoices round half up").click()
    tab.button("Cancel").click()
    tab.button("Go on editing").click()
    expect(tab.field("Text")).to_have_value("Invoices round half to even")
    tab.button("Save").press("Enter")
    expect(tab.toast).to_contain_text("The earlier text is kept in its history")
    expect(tab.button("Edit")).to_be_focused()
    (now,) = user.memories()
    assert (now["kind"], now["tags"]) == ("decision", ["billing", "money"])
    tab.main.get_by_text("Earlier wording").click()
    tab.button("Erase this text").click()
    tab.button("Erase").click()
    tab.button("Close").click()
    expect(tab.card("History")).to_have_count(0)
    assert [(one["text"], one["history"]) for one in user.memories()] == [(now["text"], [])]


def test_an_edit_from_a_stale_tab_undoes_nothing_unasked_and_is_not_lost(user, tab):
    memory = user.remember(user.folder(), "The port is 80")
    tab.open(user, f"memory/{memory}").button("Edit").click()
    tab.field("Text").fill("The port is 81")
    other = Tab(tab.page.context.new_page()).open(user, f"memory/{memory}")
    other.button("Edit").click()
    other.field("Text").fill("The port is 443")
    other.field("Text").press("Control+Enter")
    expect(other.toast).to_contain_text("Saved")
    tab.button("Save").dblclick()
    tab.shows("It has been changed elsewhere", "The port is 443")
    expect(tab.button("Save")).to_be_disabled()
    tab.photograph("conflict")
    assert user.texts() == ["The port is 443"]
    tab.button("Go on with my draft").click()
    tab.button("Save").click()
    expect(tab.main.locator("h1")).to_have_text("The port is 81")
    tab.button("Edit").click()
    tab.field("Text").fill("The port is 82")
    user.call("memory forget", ids=[memory])
    tab.button("Save").click()
    tab.shows("can no longer be saved", "The port is 82")


def test_a_search_does_not_repeat_titles_nor_lead_to_an_empty_page(user, tab):
    shop = user.repository()
    user.session(shop).turn("Why is the orders page slow?", "It lacked an index.", edits=["a.sql"])
    user.load(
        shop,
        *(
            {"text": f"The orders page is slow on shard {n} at night. Add {n} GB."}
            for n in range(24)
        ),
    )
    tab.open(user).search("orders page slow")
    expect(tab.titles).to_have_count(25)
    summaries = tab.main.locator(".summary").all_inner_texts()
    assert "It lacked an index." in summaries and "Add 3 GB." in summaries
    expect(tab.link("Further")).to_have_count(0)


def test_code_that_a_summary_cuts_short_is_still_code(user, tab):
    user.remember(
        user.folder(), f"The index is back. Run `CREATE INDEX {'on orders ' * 40}` first."
    )
    summary = tab.open(user).main.locator(".summary")
    expect(summary.locator("code")).to_contain_text("CREATE INDEX")
    expect(summary).not_to_contain_text("`")


def test_forget_asks_first_even_after_a_double_click_and_lists_the_copies_that_remain(user, tab):
    session = user.session(user.repository())
    session.turn("Why is the orders page slow?", "The cause was a missing index.", edits=["a.sql"])
    (memory,) = user.memories()
    tab.open(user, f"memory/{memory['id']}").button("Forget").dblclick()
    expect(tab.button("Keep it")).to_be_focused()
    expect(tab.dialog).to_contain_text(str(session.transcript))
    tab.button("Erase").dispatch_event("click", {"detail": 2})  # had it opened under the pointer
    tab.page.keyboard.press("Enter")
    expect(tab.button("Forget")).to_be_focused()
    assert len(user.memories()) == 1
    tab.button("Forget").click()
    tab.button("Erase").click()
    expect(tab.dialog).to_contain_text("Forgotten, but copies remain")
    expect(tab.dialog).to_contain_text(str(session.transcript))
    tab.photograph("forgotten")
    tab.button("Close").click()
    tab.shows("No memories yet")
    assert user.memories() == []
    tab.go("Prompts")
    tab.shows("(forgotten)")
    user.call("memory forget", session=session.id, yes=True)
    tab.button("Refresh").click()
    tab.shows("forgetting a session or a project removes its record")


def test_a_pin_past_the_limit_says_what_sessions_will_not_start_with(user, tab):
    pins = [task(f"Pinned {n}", "Done.", pinned=True) for n in range(15)]
    user.load(user.folder(), *pins, task("An old one", "Done.", days=9, id="aaaa1111"))
    tab.open(user, "memory/aaaa1111").button("Pin").click()
    expect(tab.dialog).to_contain_text("Pinned, but sessions will not start with it")
    expect(tab.dialog).to_contain_text(re.compile("newest 15 pins.*An old one"))
    tab.button("Close").click()
    expect(tab.button("Unpin")).to_be_focused()


def test_a_damaged_database_does_not_look_like_an_empty_one(user, tab):
    user.remember(user.folder(), "a note")
    tab.open(user).shows("a note")
    user.ctl("stop")
    database = user.state.root / "memory.db"
    database.write_bytes(b"x" * database.stat().st_size)
    user.ctl("start")
    tab.shows("Your memories cannot be shown", "memory restore")
    expect(tab.main.locator(".notice")).to_have_count(1)
    for name in ("Rules", "Report", "Health"):
        tab.go(name)
        tab.shows("The memory database was damaged")
