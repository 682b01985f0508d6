// Draws the page that the address names, and keeps an eye on the daemon.

import * as address from "./address.js";
import { CONNECTED, Disconnected, checkConnection, connection, run, signIn } from "./api.js";
import { fill, h } from "./dom.js";
import { changedDrafts } from "./drafts.js";
import { isReaderBusy, placeIn, restore } from "./focus.js";
import { buildFrame, showConnection, showNavigation, showProblems } from "./frame.js";
import { health } from "./pages/health.js";
import { memory } from "./pages/memory.js";
import { prompts } from "./pages/prompts.js";
import { report } from "./pages/report.js";
import { rules } from "./pages/rules.js";
import { usage } from "./pages/usage.js";
import { emptyState, featureOff, heading, link, notice, sentence, withCode } from "./parts/widgets.js";
import { View } from "./view.js";

// A page has a `title` and `draw(view)`. It may name the feature that it `needs`, and say that it
// `isLive`: true only while the daemon answers.
const PAGES = new Map(Object.entries({ memory, rules, prompts, report, usage, health }));
const PULSE_MILLISECONDS = 3000;

const main = document.querySelector("main");
const places = new Map(); // where the reader was, by address
let shown = null; // { hash, page, id, number, view }
let latestDrawing = 0;

async function draw() {
  const drawing = ++latestDrawing;
  const { page: name, id } = address.current();
  const page = PAGES.get(name);
  showNavigation(name);
  main.ariaBusy = "true";
  let view = null;
  let content;
  try {
    view = await View.open(draw);
    showProblems(view.problems);
    content = await contentOf(page, view);
  } catch (error) {
    content = [heading(page?.title ?? "claude-hooks"), failure(error)];
    // What is on screen was true a moment ago, and may hold a draft.
    if (error instanceof Disconnected && shown?.hash === location.hash && !page?.isLive) content = null;
  }
  if (drawing !== latestDrawing) return;
  main.ariaBusy = "false";
  if (!content) return;
  showNavigation(name);
  document.title = page ? `${page.title} · claude-hooks` : "claude-hooks";
  const [top, ...rest] = content;
  const next = { hash: location.hash, page: name, id, number: address.pageNumber(), view };
  replaceKeepingPlace([top, view && remarks(page, view), rest], next);
}

async function contentOf(page, view) {
  if (!page) {
    return [heading("No such page"), emptyState("This address names no page", link("Go to Memory", "#memory"))];
  }
  if (page.needs && !view.isOn(page.needs)) return [heading(page.title), featureOff(page.needs)];
  if (page.needs && view.problem(`feature.${page.needs}`)) return [heading(page.title)];
  if (page.needs && !view.id && view.hasUnknownProject) {
    const everywhere = link("Show all projects", address.here({ project: "" }));
    return [heading(page.title), emptyState(`There is no project “${view.params.project}”`, everywhere)];
  }
  return page.draw(view);
}

function failure(error) {
  if (error instanceof Disconnected) {
    return emptyState("Nothing is known just now", "This page fills once the dashboard is connected.");
  }
  const afresh = link("Start again without filters", `#${address.current().page}`);
  return emptyState("This cannot be shown", sentence(error.message), afresh);
}

function remarks(page, view) {
  const problems = [view.problem(`feature.${page?.needs}`), page?.needs === "memory" && view.damage];
  const said = problems.filter(Boolean).map((one) => `${one.message}. Fix: ${one.fix}.`);
  const elsewhere = changedDrafts().filter((draft) => !draft.isShownOn.includes(view.id || view.page));
  return [
    [...new Set([...said, ...view.notes])].map((text) => notice("bad", withCode(text))),
    elsewhere.map((draft) =>
      notice("info", "You have an unsaved draft: ", h("a", { href: draft.address }, draft.title))),
  ];
}

function replaceKeepingPlace(content, next) {
  const place = placeIn(main);
  const isSamePage = shown?.page === next.page && shown.id === next.id;
  if (shown) places.set(shown.hash, place);
  fill(main, content);
  if (isSamePage) {
    restore(main, shown.number === next.number ? place : { ...place, scroll: 0 });
  } else if (shown?.id && places.has(next.hash)) { // back from one memory to where it was listed
    restore(main, places.get(next.hash));
  } else {
    scrollTo(0, 0);
    if (place.hadFocus) main.focus({ preventScroll: true });
  }
  shown = next;
}

async function pulse() {
  if (document.hidden) return;
  await checkConnection();
  if (connection.state !== CONNECTED || main.ariaBusy === "true") return;
  try {
    const problems = await run("problems");
    const view = shown?.view;
    const keys = (list) => list.map((one) => one.key).join();
    showProblems(problems);
    const hasNews = view && (keys(problems) !== keys(view.problems) || (await view.hasNews()));
    if (hasNews && !isReaderBusy()) await draw();
  } catch {
    // The next pulse asks again, and the banner tells of a daemon that has gone.
  }
}

async function pulseForEver() {
  await pulse();
  setTimeout(pulseForEver, PULSE_MILLISECONDS);
}

async function redeemCode() {
  if (!location.hash.startsWith("#code=")) return;
  const code = location.hash.slice("#code=".length);
  history.replaceState(null, "", "#memory");
  await signIn(code);
  await checkConnection();
}

buildFrame(PAGES, draw);
connection.addEventListener("change", () => {
  showConnection();
  draw();
});
addEventListener("hashchange", () => redeemCode().then(draw));
document.addEventListener("visibilitychange", pulse);
await redeemCode();
await checkConnection();
setTimeout(pulseForEver, PULSE_MILLISECONDS);
