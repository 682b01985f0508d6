// Charts, made of plain elements.

import { h } from "../dom.js";
import { percent, short } from "../format.js";

const COLOURS = 8;
const colour = (place) => `var(--series-${place % COLOURS})`;

// A round number whose half is round too.
function roundedUp(value, isShare) {
  if (value >= 1 && value <= 10 && !isShare) return 2 * Math.ceil(value / 2);
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

// Stacked columns. Each point has a `label`, and each series is [name, function of a point].
// The pointer or the arrow keys choose the column whose values are spelled out.
export function columns(points, series, format = short) {
  const sumOf = (point) => series.reduce((sum, [, valueOf]) => sum + (valueOf(point) ?? 0), 0);
  const top = roundedUp(Math.max(...points.map(sumOf)), format === percent);
  const names = series.map(([name]) => name).join(", ");
  const reading = h("p.reading", { "aria-live": "polite" });
  const lastFilled = points.findLastIndex(sumOf);
  let current = lastFilled < 0 ? points.length - 1 : lastFilled;

  function show(place, isMarked = true) {
    current = Math.max(0, Math.min(points.length - 1, place));
    bars.forEach((bar, at) => bar.classList.toggle("current", isMarked && at === current));
    const values = series.map(([name, valueOf]) => `${name} ${format(valueOf(points[current]))}`);
    reading.textContent = `${points[current].label}: ${values.join(", ")}`;
  }
  const segment = (point, [, valueOf], place) =>
    h("i", { style: { height: `${(100 * (valueOf(point) ?? 0)) / top}%`, background: colour(place) } });
  const bars = points.map((point, at) =>
    h("div.column", { onpointerenter: () => show(at) }, series.map((one, place) => segment(point, one, place))));
  const plot = h("div.plot", {
    tabIndex: 0,
    key: `chart ${names}`,
    role: "img",
    "aria-label": `${names} over time. Use the arrow keys.`,
    onfocus: () => show(current),
    onblur: () => show(current, false),
    onpointerleave: () => show(current, false),
    onkeydown: (event) => show(current + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0)),
  }, bars);
  show(current, false);
  const ends = new Set([points[0].label, points.at(-1).label]);
  return [
    h("div.chart", {},
      h("div.scale", {}, [top, top / 2, 0].map((value) => h("span", {}, format(value)))),
      plot,
      h("div.dates", {}, [...ends].map((label) => h("span", {}, label)))),
    series.length > 1 && h("div.legend", {}, series.map(([name], place) =>
      h("span", {}, h("i", { style: { background: colour(place) } }), name))),
    reading,
  ];
}

export function track(share, isAlarming = false) {
  return h(`div.track${isAlarming ? ".alarming" : ""}`, {},
    h("i", { style: { width: `${100 * Math.min(share, 1)}%` } }));
}

// Each row has a `name` and a `count`, and together they are the whole.
export function ranked(rows) {
  const whole = rows.reduce((sum, row) => sum + row.count, 0) || 1;
  return h("div.ranked", {}, rows.map(({ name, count }) => [
    h("span", {}, name),
    h("span.muted", {}, `${short(count)} · ${percent(count / whole)}`),
    track(count / whole),
  ]));
}
