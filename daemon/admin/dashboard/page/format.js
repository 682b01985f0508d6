// Numbers and times, in the reader's locale.

function numbers(options) {
  const format = new Intl.NumberFormat(undefined, options);
  return (value) => (value === null || value === undefined ? "–" : format.format(value));
}

export const number = numbers({ maximumFractionDigits: 1 });
export const score = numbers({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const short = numbers({ notation: "compact", maximumFractionDigits: 1 });
export const percent = numbers({ style: "percent", maximumFractionDigits: 1 });

export function counted(count, one, many = `${one}s`) {
  return `${number(count)} ${count === 1 ? one : many}`;
}

// Of a date such as 2027-01-31, or of a moment that begins with one.
const noonOf = (date) => new Date(`${date.slice(0, 10)}T12:00`);

export function day(date) {
  return noonOf(date).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

export const longDay = (date) => dayOfMoment(noonOf(date));

export function dayOfMoment(time) {
  const date = new Date(time);
  const yesterday = new Date();
  yesterday.setDate(yesterday.getDate() - 1);
  if (date.toDateString() === new Date().toDateString()) return "Today";
  if (date.toDateString() === yesterday.toDateString()) return "Yesterday";
  return date.toLocaleDateString(undefined, { dateStyle: "full" });
}

export function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function clock(time) {
  return new Date(time).toLocaleTimeString(undefined, { timeStyle: "short" });
}

export function shortSession(id) {
  const isByTime = id.startsWith("ses_") || id.slice(13, 15) === "-7"; // Codex's and OpenCode's
  return [...id].slice(0, isByTime ? 13 : 8).join("");
}
