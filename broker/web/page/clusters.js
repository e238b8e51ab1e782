// The table of clusters, and what is wrong with any of them.
import { badge, byId, html, render } from "./dom.js";
import { inZone, timeText } from "./times.js";

/** @type {(cluster: Cluster) => string} */
export function conditionOf({ state, nodes, drained_nodes }) {
  if (state === "down" || drained_nodes === 0) return state;
  return drained_nodes < nodes ? "partly drained" : "drained";
}

/** @type {(drain: Cluster["drains"][0], now: number) => string} */
function drainText({ hosts, start, end, reason }, now) {
  const from = start > now ? ` from ${timeText(start)}` : "";
  const until = end ? ` until ${timeText(end)}` : "";
  return `${hosts ?? "all nodes"} drained${from}${until}${reason ? `: ${reason}` : ""}`;
}

/** @type {(clusters: Cluster[], now: number) => void} */
export function showClusters(clusters, now) {
  const rowOf = (/** @type {Cluster} */ cluster) => {
    const notes = [inZone(cluster.reason), ...cluster.drains.map((drain) => drainText(drain, now))].filter(
      Boolean,
    );
    return html(
      "tr",
      { "data-key": cluster.name },
      html("td", {}, html("strong", {}, cluster.name)),
      html("td", {}, badge(conditionOf(cluster))),
      html("td", { class: "whole" }, cluster.backend),
      html("td", { class: "whole", "data-label": "nodes" }, cluster.nodes),
      html("td", { class: "whole", "data-label": "cores" }, cluster.cores),
      html("td", { class: "whole", "data-label": "GPUs" }, cluster.gpus),
      html("td", { class: "wide" }, ...notes.map((note) => html("div", {}, note))),
    );
  };
  render(byId("clusters"), ...clusters.map(rowOf));
}

/**
 * One sentence about the clusters that can run nothing, or an empty one.
 * @type {(clusters: Cluster[]) => string}
 */
export function troubleWith(clusters) {
  const MOST_NAMES = 3;
  const clauses = ["down", "drained"].map((condition) => {
    const names = clusters.filter((cluster) => conditionOf(cluster) === condition).map(({ name }) => name);
    const subject = names.length > MOST_NAMES ? `${names.length} clusters` : names.join(", ");
    return subject && `${subject} ${names.length === 1 ? "is" : "are"} ${condition}`;
  });
  return clauses.filter(Boolean).join("; ");
}
