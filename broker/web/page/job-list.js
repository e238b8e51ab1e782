// The list of jobs, newest first, with its filters and pages.
import { caller } from "./account.js";
import { ask } from "./broker.js";
import { badge, byId, control, html, on, render } from "./dom.js";
import { endOf, STATES, startOf } from "./job-times.js";
import { inZone } from "./times.js";
import { change, jobFilter, view } from "./view.js";

const FILTERS = /** @type {const} */ ([
  ["search", "search"],
  ["user", "filter-user"],
  ["cluster", "cluster"],
  ["state", "state"],
]);
const TYPING_PAUSE_MS = 250;
const POINTING_PAUSE_MS = 5000;

/** @type {{query: string, jobs: Job[]}} */
let shown = { query: "", jobs: [] };
/** @type {string[]} */
let newerPages = [];
let pointedAt = -Infinity;
let typing = 0; // the timer that will apply what is being typed
/** @type {Set<string>} */
const usersSeen = new Set();

// While this is so, rows change only within themselves, and none comes or goes.
function isBeingRead() {
  const table = byId("jobs");
  const selection = getSelection();
  return (
    table.hasChildNodes() &&
    (table.querySelector(":focus-visible") !== null ||
      (selection !== null && !selection.isCollapsed && selection.containsNode(table, true)) ||
      performance.now() < pointedAt + POINTING_PAUSE_MS ||
      table.getBoundingClientRect().top < 0)
  );
}

/** @type {() => Query} */
const listQuery = () => ({ ...jobFilter(), after: view().after, "newest-first": 1 });

/** @typedef {Overview & {rows: Job[], query: string}} Listing */

/** @type {() => Promise<Listing>} */
export async function fetchListing() {
  const query = JSON.stringify(listQuery());
  /** @type {Overview} */
  const overview = await ask("overview.json", listQuery());
  // Rows that the reader may be looking at are kept up to date, also once they are no longer on the page.
  const listed = new Set(overview.jobs.map(({ id }) => id));
  const gone = shown.query === query && isBeingRead() ? shown.jobs.filter(({ id }) => !listed.has(id)) : [];
  /** @type {Pick<Overview, "jobs">} */
  const others = gone.length
    ? await ask("overview.json", { all: 1, id: gone.map(({ id }) => id).join() })
    : { jobs: [] };
  return { ...overview, query, rows: [...overview.jobs, ...others.jobs] };
}

/** @type {(job: Job) => Element} */
function rowOf(job) {
  const clusters = [...new Set(job.parts.map((part) => part.cluster))].filter(Boolean);
  const notes = Object.entries(job.labels).map(([key, value]) => `${key}=${value}`);
  const [reason, ...others] = inZone(job.reason).split("; ");
  if (job.array) notes.unshift(`member ${job.array.id}[${job.array.index}]`);
  return html(
    "tr",
    { "data-key": job.id, class: String(job.id) === view().job && "open" },
    html("td", {}, html("a", { href: `#${job.id}` }, job.id)),
    html("td", {}, job.name, notes.length > 0 && html("small", {}, notes.join(", "))),
    html("td", {}, job.user),
    html("td", {}, badge(job.state)),
    html("td", { class: "wide", "data-label": "start" }, startOf(job)),
    html("td", { class: "wide", "data-label": "end" }, endOf(job)),
    html("td", { "data-label": "on" }, clusters.join(", ")),
    html(
      "td",
      { class: "wide" },
      reason,
      others.length > 0 && " ",
      others.length > 0 && html("a", { href: `#${job.id}`, class: "more" }, "more"),
    ),
  );
}

/** @type {(id: string, any: string, values: string[], chosen: string) => void} */
function showChoices(id, any, values, chosen) {
  const options = [...new Set([...values, chosen])]
    .filter(Boolean)
    .map((value) => html("option", { "data-key": value }, value));
  const first = html("option", {}, any);
  first.setAttribute("value", "");
  render(byId(id), first, ...options);
  if (control(id).value !== chosen) control(id).value = chosen;
}

/** @type {(listing: Listing) => void} */
export function showListing({ query, jobs, rows, more, census, clusters }) {
  const isPinned = shown.query === query && isBeingRead();
  const latest = new Map(rows.map((job) => [job.id, job]));
  shown = { query, jobs: isPinned ? shown.jobs.map((job) => latest.get(job.id) ?? job) : jobs };
  render(byId("jobs"), ...shown.jobs.map(rowOf));

  const ids = new Set(shown.jobs.map(({ id }) => id));
  const unseen = jobs.filter(({ id }) => !ids.has(id)).length;
  byId("unpin").hidden = unseen === 0;
  render(
    byId("unpin"),
    `Show ${unseen}${more && unseen === jobs.length ? " or more" : ""} new ${unseen === 1 ? "job" : "jobs"}`,
  );
  byId("no-jobs").hidden = shown.jobs.length > 0;
  render(byId("no-jobs"), Object.values(census).some(Boolean) ? "No job matches." : "There are no jobs yet.");
  const counts = STATES.filter((state) => census[state]).map(
    (state) => `${census[state].toLocaleString("en")} ${state}`,
  );
  render(byId("census"), counts.join(" · "));
  for (const { user } of jobs) usersSeen.add(user);
  render(byId("users"), ...[...usersSeen].sort().map((user) => html("option", { "data-key": user }, user)));
  const focused = document.activeElement;
  control("newest").disabled = !view().after;
  control("newer").disabled = !view().after || newerPages.length === 0;
  control("older").disabled = !more;
  if (focused?.matches(":disabled")) byId(more ? "older" : "newest").focus({ preventScroll: true });
  showChoices(
    "cluster",
    "any cluster",
    clusters.map(({ name }) => name),
    view().cluster,
  );
  showChoices("state", "any state", ["unfinished", ...STATES], view().state);
}

export function showFilter() {
  if (typing) return;
  for (const [key, id] of FILTERS)
    if (control(id).value.trim() !== view()[key]) control(id).value = view()[key];
}

/** @type {(after: string) => void} */
function turnTo(after) {
  change({ after });
  byId("filter").scrollIntoView({ block: "nearest" });
}

/** @type {(refresh: () => void) => void} */
export function setUpJobList(refresh) {
  const applyFilter = () => {
    clearTimeout(typing);
    typing = 0;
    newerPages = [];
    change(
      { ...Object.fromEntries(FILTERS.map(([key, id]) => [key, control(id).value.trim()])), after: "" },
      { replace: true },
    );
  };
  on("filter", "input", () => {
    clearTimeout(typing);
    typing = setTimeout(applyFilter, TYPING_PAUSE_MS);
  });
  for (const id of ["cluster", "state"]) on(id, "change", applyFilter);
  on("filter", "submit", applyFilter);
  on("search", "keydown", (event) => {
    const text = control("search").value.trim();
    if (event instanceof KeyboardEvent && event.key === "Enter" && /^\d+(\[\d+\])?$/.test(text))
      change({ job: text });
  });
  on("mine", "click", () => change({ user: caller?.user, after: "" }));
  on("newest", "click", () => turnTo(""));
  on("newer", "click", () => turnTo(newerPages.pop() ?? ""));
  on("older", "click", () => {
    const last = String(shown.jobs.at(-1)?.id ?? "");
    if (last === view().after) return;
    newerPages.push(view().after);
    turnTo(last);
  });
  on("unpin", "click", () => {
    shown.query = "";
    byId("filter").scrollIntoView({ block: "nearest" });
    refresh();
  });
  on("jobs", "pointermove", () => {
    pointedAt = performance.now();
  });
  on("jobs", "pointerleave", () => {
    pointedAt = -Infinity;
  });
}
