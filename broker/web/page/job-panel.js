// The panel that shows one job, and lets its owner cancel it and follow its output.
import { askToSignIn, caller, isSignInNeeded } from "./account.js";
import { ask, messageOf } from "./broker.js";
import { badge, byId, closestTo, html, on, render } from "./dom.js";
import { endOf, hasEnded, startOf } from "./job-times.js";
import { followLog, stopLog } from "./log.js";
import { centreOn } from "./timeline.js";
import { durationText, inZone, timeElement, zone } from "./times.js";
import { change, view } from "./view.js";

/** @type {{id: string, job: Job | null, confirming: boolean, error: string}} */
let panel = { id: "", job: null, confirming: false, error: "" };

/** @type {() => Promise<Job | null>} */
export const fetchOpenJob = async () => (view().job ? ask("job.json", { id: view().job }) : null);

/** @type {(facts: Record<string, Child>) => Element} */
const factList = (facts) =>
  html(
    "dl",
    {},
    ...Object.entries(facts)
      .filter(([, value]) => value || value === 0)
      .flatMap(([name, value]) => [
        html("dt", { "data-key": name }, name),
        html("dd", { "data-key": name }, value),
      ]),
  );

/** @type {(id: number) => Element} */
const jobLink = (id) => html("a", { href: `#${id}` }, `job ${id}`);

/** @type {(id: number) => Element} */
const arrayLink = (id) =>
  html("a", { href: `?${new URLSearchParams({ search: `${id}[]`, zone: view().zone })}` }, `${id}[]`);

/** @type {(job: Job) => Element} */
const summaryOf = (job) =>
  factList({
    State: badge(job.state),
    Reason: inZone(job.reason),
    User: job.user,
    Queue: job.queue,
    Bank: job.bank,
    Priority: job.priority,
    Labels: Object.entries(job.labels)
      .map(([key, value]) => `${key}=${value}`)
      .join(", "),
    Array:
      job.array &&
      html("span", {}, `member ${job.array.id}[${job.array.index}] of `, arrayLink(job.array.id)),
    Attempt: job.attempt > 1 && job.attempt,
    Rerun: job.resubmitted_as && jobLink(job.resubmitted_as),
    Submitted: timeElement(job.submitted),
    Start: startOf(job),
    End: endOf(job),
    "Ran for": hasEnded(job) && job.elapsed_seconds !== null && durationText(job.elapsed_seconds),
    "Times in": zone(),
  });

/** @type {(size: Part["size"]) => string} */
const sizeText = ({ nodes, cores, gpus }) =>
  Object.entries({ node: nodes, core: cores, GPU: gpus })
    .filter(([, count]) => count)
    .map(([unit, count]) => `${count} ${unit}${count === 1 ? "" : "s"}`)
    .join(", ");

/** @type {(part: Part) => Element} */
const detailsOf = (part) =>
  html(
    "div",
    { "data-key": part.name, class: "part" },
    html("h3", {}, `Part ${part.name} `, badge(part.state)),
    factList({
      Cluster: part.cluster,
      Hosts: part.hosts,
      Size: sizeText(part.size),
      "Site's id": part.native_id,
      Start: startOf(part),
      End: endOf(part),
      "Exit code": part.exit_code,
    }),
  );

/** @type {(job: Job) => Element} */
const historyOf = (job) =>
  html(
    "ol",
    { id: "history" },
    ...job.history.map(({ cursor, time, state, text }) =>
      html("li", { "data-key": cursor }, timeElement(time), " ", badge(state), " ", inZone(text)),
    ),
  );

/** @type {(action: string, text: string, attributes?: Attributes) => Element} */
const button = (action, text, attributes = {}) =>
  html("button", { type: "button", "data-action": action, "data-key": text, ...attributes }, text);

/** @type {(job: Job) => Child[]} */
function actionsFor(job) {
  const isOwn = caller !== null && (caller.user === job.user || caller.administrator);
  const mayCancel = isOwn && !caller?.read_only && !hasEnded(job);
  if (mayCancel && panel.confirming)
    return [
      button("keep", "Keep it"),
      button("confirm", `Cancel job ${job.id} on every cluster`, { class: "danger" }),
    ];
  return [
    job.start !== null && button("locate", "Show on the timeline"),
    ...(isOwn ? job.parts.map(({ name }) => button("log", `Output of ${name}`, { "data-part": name })) : []),
    mayCancel && button("cancel", "Cancel job"),
    !caller && button("sign-in", "Sign in for its output"),
    panel.error && html("span", { class: "error" }, panel.error),
  ];
}

/** @type {(job: Job | null) => void} */
export function showJob(job) {
  const id = view().job;
  const earlier = panel.id;
  panel = id === earlier ? { ...panel, job } : { id, job, confirming: false, error: "" };
  if (id !== earlier || !caller) stopLog();
  const hadFocus = byId("job").contains(document.activeElement);
  byId("job").hidden = !id;

  render(byId("job-title"), `Job ${job?.id ?? id} ${job?.name ?? ""}`.trim());
  render(
    byId("job-summary"),
    job ? summaryOf(job) : html("p", { class: "error" }, `There is no job ${id}, or it is no longer kept.`),
  );
  render(byId("job-actions"), ...(job ? actionsFor(job) : []));
  render(
    byId("job-details"),
    ...(job ? [...job.parts.map(detailsOf), html("h3", {}, "History"), historyOf(job)] : []),
  );

  if (id === earlier) return;
  const row = [...byId("jobs").querySelectorAll("a")].find((link) => link.textContent === earlier);
  if (id) byId("job-title").focus();
  else if (hadFocus) row?.focus({ preventScroll: true });
}

/** @type {(action: Element, job: Job) => Promise<void>} */
async function act(action, job) {
  const name = action.getAttribute("data-action");
  panel = { ...panel, confirming: name === "cancel", error: "" };
  showJob(job);
  if (name === "cancel" || name === "keep") byId("job-actions").querySelector("button")?.focus();
  if (name === "confirm") byId("job-title").focus();
  if (name === "log") followLog(job.id, action.getAttribute("data-part") ?? "");
  if (name === "confirm") await ask(`v1/jobs/${job.id}`, {}, { method: "DELETE" });
  if (name !== "locate" && name !== "sign-in") return;
  // On a narrow screen the panel covers what these lead to.
  if (byId("job").offsetLeft === 0) change({ job: "" });
  if (name === "sign-in") askToSignIn("");
  else centreOn({ start: job.start ?? 0, end: job.finished ?? job.end });
}

/** @type {(refresh: () => void) => void} */
export function setUpJobPanel(refresh) {
  on("close", "click", () => change({ job: "" }));
  addEventListener("keydown", (event) => event.key === "Escape" && view().job && change({ job: "" }));
  on("job-actions", "click", async (event) => {
    const action = closestTo(event, "[data-action]");
    if (!action || !panel.job) return;
    await act(action, panel.job).catch((error) => {
      if (!isSignInNeeded(error)) panel.error = messageOf(error);
    });
    refresh();
  });
}
