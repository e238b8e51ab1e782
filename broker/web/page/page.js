// Users' text only ever enters the page as text nodes.
const STATES = ["pending", "reserved", "starting", "running", "completed", "failed", "cancelled", "timeout", "preempted"];
const REFRESH_MS = 2000;

const view = {
  span: 6 * 3600,  // seconds on the timeline
  shift: 0,        // of its left edge from now
  pages: [0],      // the id that each page so far comes after
  lastId: 0,
};
let timer;

const byId = (id) => document.getElementById(id);
const when = (seconds) => (seconds === null ? null : new Date(seconds * 1000).toLocaleString("sv"));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.map((child) => child ?? "–"));
  return made;
}

const badge = (state) => element("span", { className: state }, state);

function fill(id, items, cellsOf) {
  byId(id).replaceChildren(...items.map((item) => element("tr", {}, ...cellsOf(item).map((cell) => element("td", {}, cell)))));
}

async function get(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(10000) });
  return response.json();
}

function showOverview({ now, clusters, census, jobs, more }) {
  const drained = ({ hosts, start, end, reason }) =>
    `${hosts ?? "all"} drained${start > now ? ` from ${when(start)}` : ""}${end ? ` until ${when(end)}` : ""}${reason ? `: ${reason}` : ""}`;
  fill("clusters", clusters, (cluster) => [
    cluster.name, badge(cluster.state), cluster.backend, cluster.nodes, cluster.cores, cluster.gpus,
    [cluster.reason, ...cluster.drains.map(drained)].filter(Boolean).join("; "),
  ]);
  fill("jobs", jobs, (job) => [
    element("a", { href: `#${job.id}` }, job.id), job.name, job.user, badge(job.state), when(job.start),
    [...new Set(job.parts.map((part) => part.cluster))].filter(Boolean).join(", "), job.reason,
  ]);
  byId("census").textContent = STATES.filter((state) => census[state]).map((state) => `${census[state]} ${state}`).join(" · ");
  byId("previous").disabled = view.pages.length === 1;
  byId("next").disabled = !more;
  byId("timeline").src = `timeline.svg?start=${Math.round(now + view.shift)}&span=${Math.round(view.span)}`;
  view.lastId = jobs.at(-1)?.id ?? 0;
}

function showJob(job) {
  byId("job").hidden = !job;
  if (!job) return;
  byId("job-title").textContent = `Job ${job.id} ${job.name ?? ""}`;
  byId("job-reason").replaceChildren(badge(job.state), ` · ${job.user}${job.reason ? ` · ${job.reason}` : ""}`);
  fill("parts", job.parts, (part) => [part.name, part.cluster, part.hosts, badge(part.state), when(part.start), when(part.end), part.exit_code]);
  fill("history", job.history, (event) => [when(event.time), badge(event.state), event.text]);
}

async function refresh() {
  const freshness = byId("freshness");
  try {
    const overview = await get(`overview.json?state=${byId("state").value}&after=${view.pages.at(-1)}`);
    const id = Number(location.hash.slice(1));
    showOverview(overview);
    showJob(id ? await get(`job.json?id=${id}`) : null);
    Object.assign(freshness, { className: "", textContent: `as of ${when(overview.now)}` });
  } catch {
    Object.assign(freshness, { className: "stale", textContent: "the broker does not answer; this may be out of date" });
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

function on(target, event, change) {
  target.addEventListener(event, () => {
    change();
    refresh();
  });
}

byId("state").append(...STATES.map((state) => element("option", {}, state)));
on(byId("state"), "change", () => (view.pages = [0]));
on(byId("next"), "click", () => view.pages.push(view.lastId));
on(byId("previous"), "click", () => view.pages.length > 1 && view.pages.pop());
on(byId("earlier"), "click", () => (view.shift -= view.span / 2));
on(byId("later"), "click", () => (view.shift += view.span / 2));
on(byId("present"), "click", () => (view.shift = 0));
on(byId("zoom-in"), "click", () => (view.span = Math.max(view.span / 2, 20)));
on(byId("zoom-out"), "click", () => (view.span = Math.min(view.span * 2, 366 * 86400)));
on(window, "hashchange", () => scrollTo(0, 0));
refresh();
