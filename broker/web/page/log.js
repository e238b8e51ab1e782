// Follows one part's output.
import { isSignInNeeded } from "./account.js";
import { messageOf, Problem, request } from "./broker.js";
import { byId, render } from "./dom.js";

const FIRST_LINES = 1000;
const MOST_CHARACTERS = 500000;
const RETRY_MS = 2000;
// A terminal's codes for colours, titles and character sets, and then any other control but \t, \n and \r.
const CONTROLS =
  /\p{Cc}(?<![\t\n\r])(\[[0-9;?]*[A-Za-z]|\][^\p{Cc}]*\p{Cc}|\(B)|(?![\t\n\r])\p{Cc}(?!\[?[0-9;?]*$)/gu;

/** @type {AbortController | null} */
let following = null;

export function stopLog() {
  following?.abort();
  byId("log-box").hidden = true;
  byId("log").replaceChildren();
}

/** @type {(output: Text, text: string) => void} */
function append(output, text) {
  const box = byId("log");
  const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < box.clientHeight / 10;
  // As on a terminal, text after a carriage return replaces its line, which is how progress bars work.
  const lineStart = output.data.lastIndexOf("\n") + 1;
  const lines = (output.data.slice(lineStart) + text).replace(CONTROLS, "").split("\n");
  const shown = lines.map((line) => line.slice(line.replace(/\r+$/, "").lastIndexOf("\r") + 1));
  output.replaceData(lineStart, output.length, shown.join("\n").replace(/\r+\n/g, "\n"));
  output.deleteData(0, Math.max(output.length - MOST_CHARACTERS, 0));
  if (isAtEnd) box.scrollTop = box.scrollHeight;
}

/** @type {(job: number, part: string) => Promise<void>} */
export async function followLog(job, part) {
  stopLog();
  following = new AbortController();
  const { signal } = following;
  const setStatus = (/** @type {string} */ status) =>
    render(byId("log-title"), `Output of ${part} (${status})`);
  byId("log-box").hidden = false;
  setStatus("asking");
  while (!signal.aborted) {
    try {
      const path = `v1/jobs/${job}/logs/${encodeURIComponent(part)}`;
      const { body } = await request(path, { follow: 1, tail: FIRST_LINES }, { signal });
      const output = new Text();
      byId("log").replaceChildren(output);
      setStatus("following");
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      for (let read = await reader?.read(); read && !read.done; read = await reader?.read())
        append(output, read.value);
      return setStatus("ended");
    } catch (error) {
      if (signal.aborted || isSignInNeeded(error)) return;
      setStatus(messageOf(error));
      if (error instanceof Problem && error.status < 429) return;
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}
