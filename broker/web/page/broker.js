// Asks the broker, with the reader's token if there is one.

const TIMEOUT_MS = 10000;

// The broker has answered with an error.
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @type {(token: string | null) => void} */
export const keepToken = (token) =>
  token ? sessionStorage.setItem("token", token) : sessionStorage.removeItem("token");
export const hasToken = () => sessionStorage.getItem("token") !== null;

/** @type {(path: string, query?: Query, options?: RequestInit) => Promise<Response>} */
export async function request(path, query = {}, options = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const token = sessionStorage.getItem("token");
  const response = await fetch(
    `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`,
    {
      signal: AbortSignal.timeout(TIMEOUT_MS),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      ...options,
    },
  );
  if (response.ok) return response;
  // A proxy's error is not JSON.
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Problem(response.status, problem.detail);
}

/** @type {<T>(path: string, query?: Query, options?: RequestInit) => Promise<T>} */
export const ask = async (path, query, options) => (await request(path, query, options)).json();

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Problem ? error.message : "the broker does not answer");

/**
 * Runs the task every few seconds while the page is in sight, and returns a function that runs it at once. A
 * run that has been overtaken by a later one must not show its result, and asks `isLatest` about that.
 * @type {(task: (isLatest: () => boolean) => Promise<void>) => () => Promise<void>}
 */
export function repeat(task) {
  const REFRESH_MS = 2000;
  let latest = 0;
  const run = async () => {
    const own = ++latest;
    try {
      await task(() => own === latest);
    } finally {
      setTimeout(() => own === latest && !document.hidden && run(), REFRESH_MS);
    }
  };
  document.addEventListener("visibilitychange", () => !document.hidden && run());
  return run;
}
