// The controls whose choices live in the address.

import * as address from "../address.js";
import { GLOBAL } from "../view.js";
import { select } from "./widgets.js";

export const LAST_DAYS = [7, 14, 30, 90].map((days) => [String(days), `Last ${days} days`]);

// What the address has for `name`, if this page offers that, or else the page's usual choice.
export function chosen(view, name, options, usual = "") {
  return options.some(([value]) => value === view.params[name]) ? view.params[name] : usual;
}

export function chooser(label, name, options, value) {
  return select(label, options, value, (picked) => address.choose({ [name]: picked }));
}

export function projectChooser(view, { withGlobal = false } = {}) {
  const projects = view.projects
    .filter((one) => one.key !== GLOBAL)
    .sort((a, b) => a.name.localeCompare(b.name))
    .map((one) => [one.key, one.name]);
  const options = [["", "All projects"], ...(withGlobal ? [[GLOBAL, "Global"]] : []), ...projects];
  return chooser("Project", "project", options, chosen(view, "project", options));
}
