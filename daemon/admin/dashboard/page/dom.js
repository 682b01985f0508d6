// Making elements. Strings only ever become text nodes, so stored text cannot become markup.

// `name` is a tag with its classes, as in "p.muted". The property `key` names an element, so that
// focus.js can find it again once the page has been drawn anew.
export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...shown(children));
  for (const [property, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (property === "style") Object.assign(element.style, value);
    else if (property === "key") element.dataset.key = value;
    else if (property.includes("-") || property === "role") element.setAttribute(property, value);
    else element[property] = value;
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...shown(children));
}

// Whatever is false is left out, so a child can be written as `condition && element`.
function shown(children) {
  return children.flat(Infinity).filter(Boolean);
}
