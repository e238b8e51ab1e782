// Sets the page up, and keeps it fresh.
import { isSignInNeeded, setUpAccount } from "./account.js";
import { messageOf, repeat } from "./broker.js";
import { showClusters, troubleWith } from "./clusters.js";
import { byId, control, html, on, render } from "./dom.js";
import { fetchListing, setUpJobList, showFilter, showListing } from "./job-list.js";
import { fetchOpenJob, setUpJobPanel, showJob } from "./job-panel.js";
import { refreshTimeline, setUpTimeline, updateTimeline } from "./timeline.js";
import { OWN_ZONE, timeText, zone } from "./times.js";
import { setUpTryJob, showTriedJob } from "./try-job.js";
import { change, onChange, view } from "./view.js";

let lastHeard = 0;

/** @type {(text: string, isStale: boolean) => void} */
function showTrouble(text, isStale) {
  render(byId("trouble"), text && html("p", { class: isStale && "serious" }, text));
  document.body.classList.toggle("stale", isStale);
  document.body.style.setProperty("--trouble-height", `${byId("trouble").offsetHeight}px`);
  document.title = text ? `⚠ ${text} · Tutti` : "Tutti";
}

/** @type {(error: unknown) => void} */
function showFailure(error) {
  if (isSignInNeeded(error)) {
    byId("main").hidden = byId("job").hidden = true;
    showTrouble("", false);
  } else {
    showTrouble(
      `${lastHeard ? `Not updated since ${timeText(lastHeard)}` : "Nothing to show"}: ${messageOf(error)}`,
      true,
    );
  }
}

const refreshLists = repeat(async (isLatest) => {
  const answers = await Promise.all([fetchListing(), fetchOpenJob()]).catch((error) => {
    if (isLatest()) showFailure(error);
  });
  if (!answers || !isLatest()) return;
  const [listing, job] = answers;
  const { now, clusters } = listing;
  const wasHidden = byId("main").hidden;
  byId("main").hidden = false;
  lastHeard = now;
  render(byId("freshness"), `as of ${timeText(now)}`);
  showTrouble(troubleWith(clusters), false);
  showClusters(clusters, now);
  showListing(listing);
  showJob(job);
  showTriedJob(clusters);
  updateTimeline({ now, clusters });
  if (wasHidden) refreshTimeline();
});

function showView() {
  const zones = new Set([OWN_ZONE, "UTC", zone(), ...Intl.supportedValuesOf("timeZone")]);
  render(byId("zone"), ...[...zones].map((name) => html("option", { "data-key": name }, name)));
  control("zone").value = zone();
  showFilter();
  if (!view().job) showJob(null);
  refreshLists();
  refreshTimeline();
}

on("zone", "change", () => change({ zone: control("zone").value }, { replace: true }));
setUpJobList(refreshLists);
setUpJobPanel(refreshLists);
setUpTimeline();
setUpTryJob();
onChange(showView);
await setUpAccount(showView);
showView();
