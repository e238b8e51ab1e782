// What the reader has chosen to see. It lives in the address, so that a link, a reload or Back brings it back.

const KEYS = /** @type {const} */ (["search", "user", "cluster", "state", "after", "span", "middle", "zone"]);

/** @typedef {Record<typeof KEYS[number] | "job", string>} View */

/** @type {() => View} */
export function view() {
  const query = new URLSearchParams(location.search);
  return /** @type {View} */ ({
    ...Object.fromEntries(KEYS.map((key) => [key, query.get(key) ?? ""])),
    job: new URLSearchParams(`job=${location.hash.slice(1)}`).get("job"),
  });
}

/** @type {(changes: Partial<View>, options?: {replace?: boolean}) => void} */
export function change(changes, { replace = false } = {}) {
  const wanted = { ...view(), ...changes };
  const address = new URL(location.href);
  address.search = new URLSearchParams(
    KEYS.filter((key) => wanted[key]).map((key) => [key, wanted[key]]),
  ).toString();
  address.hash = wanted.job;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** @type {(listener: () => void) => void} */
export const onChange = (listener) => addEventListener("popstate", listener);

/**
 * The parameters that choose the view's jobs.
 * @type {() => Query}
 */
export function jobFilter() {
  const { search, user, cluster, state } = view();
  return { search, user, cluster, state, all: state ? "" : 1 };
}
