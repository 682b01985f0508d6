// Building blocks. Strings only ever become text nodes, so stored text cannot become markup.

export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key === "style") Object.assign(element.style, value);
    else if (key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const card = (title, width, ...body) =>
  h(`section.card.${width}`, {}, h("h2", {}, title), body);

export const empty = (text, command) =>
  h("p.empty", {}, text, command && [" ", h("code", {}, command)]);

export const button = (label, onclick) =>
  h("button", { type: "button", "aria-label": label, onclick }, label);

export function select(label, options, value, onchange) {
  const element = h("select", { "aria-label": label, onchange: () => onchange(element.value) },
    options.map(([key, text]) => h("option", { value: key }, text)));
  element.value = value;
  return element;
}

// Each column is [heading, function of a row, whether it is a number].
export function table(rows, ...columns) {
  const cell = (tag, [, , numeric], content) => h(tag + (numeric ? ".number" : ""), {}, content);
  return h("div.scroll", { tabIndex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map((column) => cell("th", column, column[0])))),
    h("tbody", {}, rows.map((row) =>
      h("tr", {}, columns.map((column) => cell("td", column, column[1](row))))))));
}

let toastTimer;
export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 6000);
}

const formatter = (options) => {
  const format = new Intl.NumberFormat(undefined, options);
  return (value) => (value == null ? "–" : format.format(value));
};
export const number = formatter({ maximumFractionDigits: 1 });
export const short = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const percent = formatter({ style: "percent" });
export const day = (text) =>
  new Date(`${text.slice(0, 10)}T12:00`).toLocaleDateString(undefined, { month: "short", day: "numeric" });
export const moment = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
