from playwright.sync_api import expect

from tests.support.dashboard import HOSTILE


def test_suggestions_are_accepted_and_rules_added_reworded_and_dropped(user, tab):
    user.load(user.folder(), {"text": f"Never commit {HOSTILE}", "kind": "suggestion"})

    def rules():
        return {one["text"]: one["status"] for one in user.call("rules", all=True)}

    tab.open(user).go("Rules")
    expect(tab.card("Suggestions (1)")).to_contain_text(HOSTILE)
    tab.button("Accept").click()
    expect(tab.card("In force (1)")).to_contain_text(HOSTILE)
    tab.button("Edit").click()
    tab.field("Text").fill("Never commit to main")
    tab.button("Save").click()
    expect(tab.button("Edit")).to_be_focused()
    assert rules() == {"Never commit to main": "rule"}
    tab.button("Drop").dblclick()
    expect(tab.dialog).to_contain_text("Never commit to main")
    assert rules()
    tab.dialog.get_by_role("button", name="Drop").click()
    tab.shows("No rules here")
    tab.field("New rule").fill("Always use tabs")
    tab.go("Memory")
    tab.link("a new rule").click()
    tab.field("New rule").press("Enter")
    expect(tab.card("In force (1)")).to_contain_text("Every project")
    assert rules() == {"Always use tabs": "rule"}


def test_a_full_last_page_of_prompts_leads_no_further(user, tab):
    session = user.session(user.folder())
    for _ in range(20):
        session.prompt("yes")
    tab.open(user).go("Prompts")
    expect(tab.main.locator(".trace")).to_have_count(20)
    expect(tab.link("Older")).to_have_count(0)
    session.prompt("yes")
    tab.button("Refresh").click()
    tab.link("Older").click()
    expect(tab.main.locator(".trace")).to_have_count(1)


def test_a_prompt_links_to_what_it_was_given_which_can_be_marked_and_is_reported(full_user, tab):
    user, shop = full_user, full_user.repository("shop")
    slow = "Why is the orders page slow?"
    user.session(shop).turn(slow, "The cause was a missing index.", edits=["a.sql"])
    user.settle()
    session = user.session(shop)
    assert "missing index" in session.prompt("the orders page is slow again")
    (trace,) = user.call("why", shop, n=1)
    session.fire("PreToolUse", tool_name="Bash", tool_input={"command": "pkill -f '<b>server'"})

    def verdict():
        return (user.memories(shop)[-1]["mark"] or {}).get("verdict")

    tab.open(user).go("Prompts")
    row = tab.main.locator(".trace").filter(has_text="slow again")
    row.locator("summary").click()
    expect(row.locator("table")).to_contain_text("given")
    tab.button("Off-topic").press("Enter")
    expect(tab.button("Off-topic")).to_have_attribute("aria-pressed", "true")
    expect(tab.button("Off-topic")).to_be_focused()
    expect(row.locator("table")).to_be_visible()
    assert verdict() == "off-topic"
    needs = user.memories(shop)[-1]["mark"]["needs"]
    assert needs == round(trace["candidates"][0]["evidence"] + 0.1, 3)
    tab.photograph("prompts")
    row.locator(".given").get_by_role("link", name=slow).click()
    tab.shows("Marked off-topic")
    tab.button("Wrong").click()
    tab.shows("Claude is no longer given it")
    assert verdict() == "wrong"
    tab.button("Wrong").click()
    expect(tab.button("Wrong")).to_have_attribute("aria-pressed", "false")
    assert verdict() is None
    tab.button("Useful").click()
    tab.shows("Marked useful")

    tab.go("Report")
    tab.shows("Tokens are estimates", "Prompts given memories1of 2 prompts")
    expect(tab.card("Memories given").locator(".reading")).to_contain_text("Given 1")
    expect(tab.card("Given most often").get_by_role("link")).to_have_text(slow)
    expect(tab.card("Marked by you")).to_contain_text("Marked useful")
    expect(tab.card("Stopped by the guards")).to_contain_text("pkill -f '<b>server'")
    tab.photograph("report")
