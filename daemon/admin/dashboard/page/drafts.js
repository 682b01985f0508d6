// What has been typed and not saved. It is kept for as long as the tab, through reloads and other
// pages, and no longer: `memory forget` could not reach a copy in the browser's lasting storage.

const drafts = new Map(JSON.parse(sessionStorage.getItem("drafts") ?? "[]"));

function store() {
  try {
    sessionStorage.setItem("drafts", JSON.stringify([...drafts]));
  } catch {
    // With the storage full they last until a reload, about which the reader is asked below.
  }
}

export const draftOf = (name) => drafts.get(name);

// `draft.isChanged` says whether there is anything to lose.
export function keepDraft(name, draft) {
  drafts.set(name, draft);
  store();
}

export function discardDraft(name) {
  drafts.delete(name);
  store();
}

export function changedDrafts() {
  return [...drafts.values()].filter((draft) => draft.isChanged);
}

addEventListener("beforeunload", (event) => {
  if (changedDrafts().length) event.preventDefault();
});
