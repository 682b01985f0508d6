// What surrounds every page: the navigation, the theme, and the state of the connection.

import * as address from "./address.js";
import { AWAY, CONNECTED, connection } from "./api.js";
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { icon } from "./parts/icons.js";
import { notice, withCode } from "./parts/widgets.js";

const links = new Map();
const problemCount = h("span.count");

export function buildFrame(pages, redraw) {
  for (const [name, page] of pages) {
    links.set(name, h("a", {}, icon(name), h("span", {}, page.title), name === "health" && problemCount));
  }
  fill(document.querySelector("nav"), [...links.values()]);
  document.getElementById("skip").onclick = () => document.querySelector("main").focus();
  fill(document.getElementById("refresh"), icon("refresh"));
  document.getElementById("refresh").onclick = redraw;
  buildThemeSwitch();
  addEventListener("keydown", searchOnSlash);
}

function buildThemeSwitch() {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("theme") ?? "";
  fill(document.getElementById("theme"), icon("theme"));
  document.getElementById("theme").onclick = () => {
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme || preferred) === "dark" ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
  };
}

function searchOnSlash(event) {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.select();
  search.focus();
}

export function showNavigation(shown) {
  for (const [name, link] of links) {
    link.href = address.to(name);
    link.ariaCurrent = name === shown ? "page" : null;
  }
}

export function showProblems(problems) {
  problemCount.textContent = problems.length || "";
  problemCount.title = counted(problems.length, "open problem");
}

export function showConnection() {
  const { state } = connection;
  const light = document.getElementById("connection");
  light.dataset.state = state;
  light.textContent = { [CONNECTED]: "Connected", [AWAY]: "No answer" }[state] ?? "Signed out";
  fill(document.getElementById("banner"), state !== CONNECTED && notice("bad", ...trouble(state)));
}

function trouble(state) {
  if (state === AWAY) {
    return [
      h("strong", {}, "The daemon is not answering. "),
      withCode("This page carries on by itself when it is back. If the daemon was stopped, run "
        + "`claude-hooks-daemon-ctl start`; if the dashboard was closed, `claude-hooks dashboard`."),
    ];
  }
  return [
    h("strong", {}, "This browser is not signed in. "),
    withCode("A link works once. For a new one, run `claude-hooks dashboard`."),
  ];
}
