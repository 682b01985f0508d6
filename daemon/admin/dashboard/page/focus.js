// Drawing a page anew without losing the reader's place: focus, caret, open sections and scroll.

const byKey = (root, key) => root.querySelector(`[data-key="${CSS.escape(key)}"]`);

export function placeIn(root) {
  const focused = root.contains(document.activeElement) ? document.activeElement : null;
  const sections = [...root.querySelectorAll("details > summary[data-key]")];
  return {
    hadFocus: Boolean(focused),
    key: focused?.dataset.key,
    caret: typeof focused?.selectionStart === "number" && [focused.selectionStart, focused.selectionEnd],
    typed: focused?.type === "search" && focused.value !== focused.defaultValue ? focused.value : null,
    sections: sections.map((one) => [one.dataset.key, one.parentElement.open]),
    scroll: scrollY,
  };
}

export function restore(root, place) {
  for (const [key, open] of place.sections) {
    const summary = byKey(root, key);
    if (summary) summary.parentElement.open = open;
  }
  scrollTo(0, place.scroll);
  const element = place.key && byKey(root, place.key);
  if (element) {
    if (place.typed !== null) element.value = place.typed;
    element.focus({ preventScroll: true });
    if (place.caret) element.setSelectionRange(...place.caret);
  } else if (place.hadFocus) {
    root.focus({ preventScroll: true });
  }
}

export function focusOn(key) {
  byKey(document, key)?.focus();
}

// Whether drawing the page now would get in the reader's way.
export function isReaderBusy() {
  const isChoosing = document.activeElement?.matches("main :is(input, select, textarea)");
  return isChoosing || !getSelection().isCollapsed || Boolean(document.querySelector("dialog"));
}
