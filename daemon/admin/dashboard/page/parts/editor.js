// Editing a memory or a rule. The editor is open for as long as there is a draft.

import * as address from "../address.js";
import { run } from "../api.js";
import { h } from "../dom.js";
import { discardDraft, draftOf, keepDraft } from "../drafts.js";
import { focusOn } from "../focus.js";
import { confirmLoss } from "./dialogs.js";
import { KINDS, isRule, kindName } from "./memories.js";
import { button, notice, remark, select, toast } from "./widgets.js";

const fieldsOf = (memory) => ({ text: memory.text, kind: memory.kind, tags: memory.tags.join(", ") });
const tagsIn = (text) => text.split(",").map((tag) => tag.trim()).filter(Boolean);

export function editButton(view, id, look = "plain") {
  async function open() {
    const memory = await run("memory show", { id });
    keepDraft(id, {
      title: memory.title,
      address: address.toMemory(id),
      isShownOn: isRule(memory) ? [id, "rules"] : [id],
      version: memory.version,
      before: fieldsOf(memory),
      ...fieldsOf(memory),
    });
    await view.redraw();
    focusOn(`text ${id}`);
  }
  return button("Edit", open, { key: `edit ${id}`, look });
}

// `memory` is as `memory show` gives it now, which may be newer than what the draft began from.
export function editor(view, memory) {
  const { id } = memory;
  const draft = draftOf(id);
  if (!draft.isChanged) catchUp(draft, memory);
  const isOutdated = draft.version !== memory.version;

  function change(fields) {
    Object.assign(draft, fields);
    draft.isChanged = Object.entries(draft.before).some(([name, value]) => draft[name] !== value);
    keepDraft(id, draft);
  }
  async function close() {
    discardDraft(id);
    await view.redraw();
    focusOn(`edit ${id}`);
  }
  async function cancel() {
    const warning = h("p", {}, "What you typed has not been saved.");
    if (!draft.isChanged || (await confirmLoss("Discard your changes?", warning, "Discard", "Go on editing"))) {
      await close();
    }
  }
  async function save() {
    if (draft.isChanged) {
      try {
        await run("memory edit", { id, if_version: draft.version, ...changesIn(draft) });
      } catch (error) {
        await view.redraw(); // which shows the newer text, if that was the cause
        throw error;
      }
      toast(draft.text === draft.before.text ? "Saved." : "Saved. The earlier text is kept in its history.");
    }
    await close();
  }
  async function overrule() {
    catchUp(draft, memory);
    change({});
    await view.redraw();
    focusOn(`text ${id}`);
  }

  const kinds = KINDS.some(([kind]) => kind === draft.before.kind)
    ? KINDS
    : [[draft.before.kind, kindName(draft.before.kind)], ...KINDS];
  const saveButton = button("Save", save, { look: "primary", key: `save ${id}`, disabled: isOutdated });
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) saveButton.click();
  };
  return h("div.editor", { onkeydown },
    isOutdated && notice("warn",
      h("strong", {}, "It has been changed elsewhere since you began, so your draft is not saved."),
      h("p", {}, `Its kind is now ${kindName(memory.kind)}, and it reads:`),
      h("pre", {}, memory.text),
      button("Go on with my draft", overrule)),
    h("textarea", {
      "aria-label": "Text", key: `text ${id}`, value: draft.text, dir: "auto",
      oninput: (event) => change({ text: event.target.value }),
    }),
    h("div.bar", {},
      h("label", {}, "Kind", select("Kind", kinds, draft.kind, (kind) => change({ kind }), `kind ${id}`)),
      h("label.grows", {}, "Tags", h("input", {
        key: `tags ${id}`, value: draft.tags, placeholder: "With commas between them",
        oninput: (event) => change({ tags: event.target.value }),
      }))),
    remark("The earlier text is kept in the history. To be rid of it, erase it there after saving."),
    h("div.bar", {}, saveButton, button("Cancel", cancel, { key: `cancel ${id}` })));
}

// Bases the draft on the memory as it is now. What the reader has not touched follows the memory.
function catchUp(draft, memory) {
  const now = fieldsOf(memory);
  for (const name of Object.keys(now)) {
    if (draft[name] === draft.before[name]) draft[name] = now[name];
  }
  Object.assign(draft, { version: memory.version, before: now });
}

// Only what the reader has changed, so that the rest stays as others may have left it.
function changesIn({ before, text, kind, tags }) {
  return {
    text: text === before.text ? undefined : text,
    kind: kind === before.kind ? undefined : kind,
    tag: tagsIn(tags).filter((tag) => !tagsIn(before.tags).includes(tag)),
    untag: tagsIn(before.tags).filter((tag) => !tagsIn(tags).includes(tag)),
  };
}

// For a draft whose memory has gone, or has been merged into another.
export function orphanedDraft(view, id) {
  const discard = () => {
    discardDraft(id);
    return view.redraw();
  };
  return draftOf(id)?.isChanged && notice("warn",
    h("strong", {}, "Your draft can no longer be saved. Copy what you need from it."),
    h("pre", {}, draftOf(id).text),
    button("Discard the draft", discard));
}
