// The address holds all that decides what is shown: #PAGE/ID?project=…&period=…&q=…

const SHARED = ["project", "period"]; // these follow the reader from page to page

export function current() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const [page, id = ""] = path.split("/");
  const params = Object.fromEntries(new URLSearchParams(query.join("?")));
  return { page: page || "memory", id: decoded(id), params };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function written(page, id, params) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#${page}${id ? `/${encodeURIComponent(id)}` : ""}${query ? `?${query}` : ""}`;
}

// This page with other choices. A new choice begins at the first page of results.
export function here(changes) {
  const { page, id, params } = current();
  return written(page, id, { ...params, page: "", ...changes });
}

export function to(page, params = {}, id = "") {
  const shared = SHARED.map((name) => [name, current().params[name]]);
  return written(page, id, { ...Object.fromEntries(shared), ...params });
}

// From the list of memories it keeps the search, so that the way back leads to the same results.
export function toMemory(id) {
  const { page, params } = current();
  return page === "memory" ? written(page, id, params) : to("memory", {}, id);
}

export function toList() {
  return written("memory", "", current().params);
}

export function choose(changes) {
  location.hash = here(changes);
}

// Without a step in the browser's history, and without drawing the page again.
export function correct(changes) {
  history.replaceState(null, "", here({ page: current().params.page, ...changes }));
}

export function pageNumber() {
  const page = Number(current().params.page);
  return Number.isInteger(page) && page > 1 ? page : 1;
}
