// A stored text as elements, from the tree that the daemon has parsed.

import { documentOf } from "../api.js";
import { h } from "../dom.js";
import { section } from "./widgets.js";

const TAGS = new Set([
  "p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li",
  "table", "thead", "tbody", "tr", "th", "td",
]);
const FOLDED = new Set(["step", "overturned", "details"]);

function element(node) {
  if (typeof node === "string") return node;
  const children = node.children.map(element);
  if (node.tag === "a" && /^https?:\/\//i.test(node.href)) {
    return h("a", { href: node.href, title: node.href, target: "_blank", rel: "noreferrer" }, children);
  }
  // The page's own headings come first.
  if (/^h[1-6]$/.test(node.tag)) return h(node.tag <= "h2" ? "h3" : "h4", {}, children);
  if (node.tag === "table") return h("div.scrolls", {}, h("table", {}, children));
  return h(TAGS.has(node.tag) ? node.tag : "span", { start: node.start }, children);
}

export async function rendered(text, key) {
  const parts = await documentOf(text);
  return parts.map(({ role, heading, nodes }, place) => {
    const body = h("div.prose", { dir: "auto" }, nodes.map(element));
    if (FOLDED.has(role)) return h(`div.part.${role}`, {}, section(`${key} part ${place}`, heading, body));
    return h(`section.part.${role}`, {}, heading && h("h2", {}, heading), body);
  });
}
