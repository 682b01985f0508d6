// The small pieces that every page is made of.

import * as address from "../address.js";
import { fill, h } from "../dom.js";

const TOAST_MILLISECONDS = 8000;

export function heading(title, explanation, ...controls) {
  return h("header.heading", {},
    h("div", {}, h("h1", {}, title), explanation && h("p.muted", {}, explanation)),
    controls.length > 0 && h("div.bar", {}, controls));
}

// `width` is "whole", "half" or "third", within a `grid`.
export function card(title, width, ...body) {
  return h(`section.card.${width}`, {}, h("h2", {}, title), body);
}

export const grid = (...cards) => h("div.grid", {}, cards);

// Each is [label, value, remark].
export function tiles(...figures) {
  return h("div.tiles", {}, figures.map(([label, value, remark]) =>
    h("div.tile", {}, h("span", {}, label), h("strong", {}, value), remark && h("small", {}, remark))));
}

// For a line of text in which code stands between backticks. A cut may have taken the last one.
export function withCode(text) {
  return text.split(/`([^`]+)(?:`|(?<=…)$)/).map((part, place) => (place % 2 ? h("code", {}, part) : part));
}

// A command's error is written to follow the program's name.
export function sentence(message) {
  const opening = message.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
  return /[.!?]$/.test(opening) ? opening : `${opening}.`;
}

export const remark = (text) => h("p.muted", {}, withCode(text));

export function emptyState(title, ...lines) {
  return h("div.empty", {}, h("h2", {}, title),
    lines.filter(Boolean).map((line) => h("p", {}, typeof line === "string" ? withCode(line) : line)));
}

export const howToEnable = (feature) => `To turn it on, run \`claude-hooks enable ${feature}\`.`;

export function featureOff(feature) {
  return emptyState(`The ${feature} feature is off`, howToEnable(feature));
}

// `tone` is "info", "good", "warn" or "bad".
export const notice = (tone, ...body) => h(`div.notice.${tone}`, {}, body);

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, {}, text);

export const link = (text, href, key = href) => h("a", { href, key }, text);

// It acts once for a double click, and not again while it is at work. An error is shown.
export function button(label, action, { look = "plain", key = label, ...properties } = {}) {
  let isAtWork = false;
  async function onclick(event) {
    if (isAtWork || event.detail > 1) return;
    isAtWork = true;
    try {
      await action();
    } catch (error) {
      toast(sentence(error.message), "bad");
    } finally {
      isAtWork = false;
    }
  }
  return h(`button.${look}`, { type: "button", key, onclick, ...properties }, label);
}

// Each option is [value, text].
export function select(label, options, value, onchange, key = label) {
  return h("select", { "aria-label": label, key, value, onchange: (event) => onchange(event.target.value) },
    options.map(([one, text]) => h("option", { value: one }, text)));
}

export function section(key, summary, ...body) {
  return h("details.section", {}, h("summary", { key }, summary), body);
}

// Each column is [heading, function of a row, "number" if it is one]. In a narrow card, each row
// becomes a block whose cells carry their headings.
export function table(rows, ...columns) {
  const headings = columns.map(([title, , kind = "text"]) => h(`th.${kind}`, { scope: "col" }, title));
  const cells = (row) => columns.map(([title, valueOf, kind = "text"]) =>
    h(`td.${kind}`, { "data-label": title }, valueOf(row)));
  return h(`div.table.${columns.length > 5 ? "wide" : "slim"}`, {},
    h("table", {},
      h("thead", {}, h("tr", {}, headings)),
      h("tbody", {}, rows.map((row) => h("tr", {}, cells(row))))));
}

export function pager(hasMore, [back, forward] = ["Newer", "Older"]) {
  const page = address.pageNumber();
  if (page === 1 && !hasMore) return null;
  const step = (text, target, key) =>
    h("a.button", { href: address.here({ page: target > 1 ? target : "" }), key }, text);
  return h("nav.pager", { "aria-label": "More results" },
    page > 1 ? step(`← ${back}`, page - 1, "page back") : h("span"),
    h("span.muted", {}, `Page ${page}`),
    hasMore ? step(`${forward} →`, page + 1, "page forward") : h("span"));
}

let toastTimer;

export function toast(text, tone = "plain") {
  const element = document.getElementById("toast");
  element.className = tone;
  fill(element, withCode(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), TOAST_MILLISECONDS);
}
