"""The dashboard, as a person uses it in a browser."""

import json
import os

import tomlkit
from playwright.sync_api import expect

from tests.support.servers import free_port

PAGES = ("Memory", "Rules", "Prompts", "Report", "Usage", "Health")
HOSTILE = '<img src=x onerror="document.title=1">'


def opened(user):
    """A new link. The rest of the config stays as it is."""
    config = tomlkit.parse(user.state.config.read_text() if user.state.config.exists() else "")
    if "dashboard" not in config:
        user.use(**config.unwrap(), dashboard={"listen_port": free_port()})
    return json.loads(user.run("claude-hooks-dashboard", "--no-open", "--json").stdout)


class Tab:
    def __init__(self, page):
        self.page = page
        self.main, self.dialog = page.locator("main"), page.locator("dialog")
        self.toast, self.banner = page.locator("#toast"), page.locator("#banner")
        self.titles = page.locator(".memory h3:visible")

    def open(self, user, place=""):
        link = opened(user)
        self.address = link["address"]
        self.page.goto(link["url"])
        expect(self.page.locator("#connection")).to_have_text("Connected")
        self.shows("Memory")
        if place:
            self.visit(place)
        return self

    def visit(self, place):
        self.page.goto(f"{self.address}/#{place}")

    def go(self, name):
        self.page.get_by_label("Pages").get_by_role("link", name=name).press("Enter")
        expect(self.main.get_by_role("heading", level=1)).to_have_text(name)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.main.get_by_role("link", name=name)

    def field(self, name):
        return self.main.get_by_label(name, exact=True)

    def card(self, title):
        heading = self.page.get_by_role("heading", name=title, exact=True)
        return self.main.locator(".card").filter(has=heading)

    def choose(self, name, label):
        self.field(name).focus()
        self.field(name).select_option(label=label)
        self.settle()

    def search(self, words):
        self.field("Search memories").fill(words)
        self.field("Search memories").press("Enter")
        self.settle()

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        expect(self.main).to_have_attribute("aria-busy", "false")

    def shows(self, *texts):
        for text in texts:
            expect(self.main).to_contain_text(text)

    def photograph(self, name):
        """Set SCREENSHOTS to a folder to see them; docs/dashboard.png is "timeline"."""
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}.png")
