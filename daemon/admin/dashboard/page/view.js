// What a page is drawn from: the address, the projects, the features, and a way to run commands.

import * as address from "./address.js";
import { runWithNotes } from "./api.js";

export const GLOBAL = "global";

export class View {
  notes = new Set(); // remarks of the commands that were run, shown above the page
  watched = null;

  static async open(redraw) {
    const view = new View();
    view.redraw = redraw;
    const commands = ["project list", "features", "problems"];
    [view.projects, view.features, view.problems] = await Promise.all(commands.map((one) => view.run(one)));
    view.#followMerge();
    Object.assign(view, address.current());
    return view;
  }

  // A project that was merged into another is now known by that one's key.
  #followMerge() {
    const asked = address.current().params.project;
    const heir = this.projects.find((one) => one.aliases.includes(asked));
    if (heir) address.correct({ project: heir.key });
  }

  async run(command, args) {
    const { result, notes } = await runWithNotes(command, args);
    for (const note of notes) this.notes.add(note);
    return result;
  }

  // As `run`, and the page is drawn again whenever the result changes.
  async watch(command, args) {
    const result = await this.run(command, args);
    this.watched = { command, args, seen: JSON.stringify(result) };
    return result;
  }

  async hasNews() {
    if (!this.watched) return false;
    const { command, args, seen } = this.watched;
    return JSON.stringify((await runWithNotes(command, args)).result) !== seen;
  }

  isOn(feature) {
    return this.features.find((one) => one.name === feature)?.enabled ?? true;
  }

  problem(key) {
    return this.problems.find((one) => one.key === key);
  }

  get damage() {
    return this.problem("memory-database");
  }

  project(key) {
    return this.projects.find((one) => one.key === key || one.aliases.includes(key));
  }

  nameOf(key) {
    return key === GLOBAL ? "Global" : (this.project(key)?.name ?? key);
  }

  get hasUnknownProject() {
    const key = this.params.project;
    return Boolean(key) && key !== GLOBAL && !this.project(key);
  }

  // The chosen project's key, on the pages about sessions: none runs in the global one.
  get sessionProject() {
    return this.params.project === GLOBAL ? "" : (this.params.project ?? "");
  }

  get sessionScope() {
    return this.sessionProject ? { project: this.sessionProject } : { all: true };
  }

  get memoryScope() {
    return this.params.project === GLOBAL ? { global_: true } : this.sessionScope;
  }
}
