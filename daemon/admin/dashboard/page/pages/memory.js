// Memory: the timeline, a search, or one memory.

import * as address from "../address.js";
import { Disconnected } from "../api.js";
import { h } from "../dom.js";
import { clock, counted, longDay, moment, shortSession } from "../format.js";
import { LAST_DAYS, chooser, chosen, projectChooser } from "../parts/choosers.js";
import { icon } from "../parts/icons.js";
import { KINDS, VERDICTS, memoryRow } from "../parts/memories.js";
import { emptyState, heading, link, pager, section, sentence } from "../parts/widgets.js";
import { oneMemory } from "./one_memory.js";

const PAGE_ROWS = 25;
const MOST_RESULTS = 1000; // that `memory search` gives
const PERIODS = [["", "Any time"], ["today", "Today"], ["yesterday", "Yesterday"], ...LAST_DAYS];
const ANY_KIND = [["", "Any kind"], ...KINDS];
const STATES = [["", "Any state"], ["pinned", "Pinned"], ...VERDICTS.map(([one]) => [one, `Marked ${one}`])];
// The filters that are set by following a link.
const CHIPS = { session: "Session", tag: "Tag", file: "File", around: "Around" };
const FILTERS = ["q", "period", "kind", "state", ...Object.keys(CHIPS)];
const isFiltered = (view) => FILTERS.some((name) => view.params[name]);

export const memory = {
  title: "Memory",
  needs: "memory",
  draw: (view) => (view.id ? oneMemory(view) : list(view)),
};

async function list(view) {
  const query = view.params.q?.trim();
  return [
    heading("Memory", "What has been remembered of your work, by day and session."),
    filters(view),
    await (query ? results(view, query) : timeline(view)),
  ];
}

function filters(view) {
  const input = h("input", {
    type: "search",
    key: "search",
    defaultValue: view.params.q ?? "",
    placeholder: "Search by meaning, keyword or id",
    "aria-label": "Search memories",
    oninput: () => input.value === "" && view.params.q && address.choose({ q: "" }),
  });
  function onsubmit(event) {
    event.preventDefault();
    address.choose({ q: input.value, around: "" });
  }
  const chips = Object.entries(CHIPS).filter(([name]) => view.params[name]).map(([name, label]) =>
    h("a.chip", { href: address.here({ [name]: "" }), title: "Remove this filter" },
      `${label} ${name === "session" ? shortSession(view.params[name]) : view.params[name]} ×`));
  return h("form.filters", { role: "search", onsubmit },
    h("div.search", {}, icon("search"), input, h("kbd", { "aria-hidden": "true" }, "/")),
    h("div.bar", {},
      projectChooser(view, { withGlobal: true }),
      chooser("Period", "period", PERIODS, chosen(view, "period", PERIODS)),
      chooser("Kind", "kind", ANY_KIND, chosen(view, "kind", ANY_KIND)),
      chooser("State", "state", STATES, chosen(view, "state", STATES)),
      chips));
}

// The address, as the options that `memory timeline` and `memory search` share.
function narrowing(view) {
  const { session, tag, file } = view.params;
  const kind = chosen(view, "kind", ANY_KIND);
  const state = chosen(view, "state", STATES);
  const period = chosen(view, "period", PERIODS);
  const isOneDay = period === "today" || period === "yesterday";
  return {
    ...view.memoryScope,
    ...(isOneDay ? { since: period, until: period } : { days: Number(period) }),
    ...(state === "pinned" ? { pinned: true } : { marked: state || null }),
    kind: kind ? [kind] : [],
    tag: tag ? [tag] : [],
    session,
    file,
    page: address.pageNumber(),
  };
}

async function timeline(view) {
  const options = { ...narrowing(view), n: PAGE_ROWS, id: view.params.around };
  // New work shows up by itself, but only where asking again is cheap however much is stored.
  const isNewest = address.pageNumber() === 1 && !isFiltered(view);
  const { days, more } = await (isNewest
    ? view.watch("memory timeline", options)
    : view.run("memory timeline", options));
  if (!days.length) return nothingListed(view);
  return [
    days.map(({ day, sessions }) =>
      h("section.day", {}, h("h2", {}, longDay(day)), sessions.map((one) => sessionCard(view, day, one)))),
    pager(more),
  ];
}

function sessionCard(view, day, { session, project, memories }) {
  const key = `${day} ${session} ${project}`;
  return h("div.card.session", {},
    h("header", {},
      h("strong", { title: view.project(project)?.label }, view.nameOf(project)),
      session
        ? link(`Session ${shortSession(session)}`, address.here({ session, around: "" }), key)
        : h("span", {}, "Outside a session"),
      session && h("a.aside", { href: address.to("prompts", { session }) }, "What it was given")),
    h("ol.memories", {}, memories.map((one) => memoryRow(one, clock(one.time)))));
}

function nothingListed(view) {
  if (address.pageNumber() > 1) {
    return emptyState("There are no more", link("Back to the first page", address.here({})));
  }
  if (view.damage) {
    return emptyState("Your memories cannot be shown", "Their database was damaged. The fix is named above.");
  }
  if (isFiltered(view)) return emptyState("Nothing matches", clearing());
  return emptyState(view.params.project ? "No memories in this project" : "No memories yet",
    ["Finished work appears here as you use Claude Code. If it does not, see ", link("Health", "#health"), "."],
    "To bring in earlier sessions, run `claude-hooks import transcripts`.");
}

function clearing() {
  return link("Clear the search and filters", address.here(Object.fromEntries(FILTERS.map((name) => [name, ""]))));
}

async function results(view, query) {
  const [byId, hits] = await Promise.all([
    lookUp(view, query),
    view.run("memory search", { ...narrowing(view), query, k: PAGE_ROWS }),
  ]);
  const others = hits.filter((one) => one.id !== byId.found?.id);
  const close = others.filter((one) => one.close);
  const far = others.filter((one) => !one.close);
  const rows = (memories) => h("div.card.results", {}, h("ol.memories", {},
    memories.map((one) => memoryRow(one, moment(one.time), h("span", {}, view.nameOf(one.project))))));
  const none = address.pageNumber() > 1 ? "There are no more matches" : `Nothing matches “${query}”`;
  return [
    byId.found && h("section.day", {}, h("h2", {}, "Found by its id"), rows([byId.found])),
    close.length > 0 && h("section.day", {}, h("h2", {}, "Best first"), rows(close)),
    !byId.found && !close.length && emptyState(none, byId.refusal,
      far.length > 0 && "None is close. The nearest are folded below.", clearing()),
    far.length > 0 && section("far", `${counted(far.length, "memory", "memories")} less close`, rows(far)),
    pager(hits.length === PAGE_ROWS && close.length > far.length && (await hasFurther(view, query)),
      ["Better", "Further"]),
  ];
}

async function hasFurther(view, query) {
  const next = address.pageNumber() * PAGE_ROWS + 1;
  if (next > MOST_RESULTS) return false;
  return (await view.run("memory search", { ...narrowing(view), query, k: 1, page: next })).length > 0;
}

// Any single word may be an id, or the start of one.
async function lookUp(view, query) {
  if (/\s/.test(query) || address.pageNumber() > 1) return {};
  try {
    return { found: await view.run("memory show", { id: query }) };
  } catch (error) {
    if (error instanceof Disconnected) throw error;
    return { refusal: /^\[?[0-9a-f]+\]?$/.test(query) && sentence(error.message) };
  }
}
