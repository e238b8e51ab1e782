// Signs the reader in and out.
import { ask, hasToken, keepToken, messageOf, Problem } from "./broker.js";
import { byId, control, html, on, render } from "./dom.js";

/** @type {Caller | null} */
export let caller = null;

/** @type {(signedIn: Caller | null) => void} */
function setCaller(signedIn) {
  caller = signedIn;
  if (!caller) keepToken(null);
  render(byId("user"), caller && html("strong", {}, caller.user), caller?.read_only && " (read-only)");
  byId("sign-in").hidden = caller !== null;
  byId("sign-out").hidden = byId("mine").hidden = caller === null;
}

/** @type {(message: Child) => void} */
export function askToSignIn(message) {
  render(byId("sign-in-message"), message);
  byId("sign-in-form").hidden = false;
  byId("sign-in-form").scrollIntoView({ block: "nearest" });
  byId("token").focus();
}

/**
 * Signs the reader out if the broker no longer takes the token, or wants one. Returns whether that is so.
 * @type {(error: unknown) => boolean}
 */
export function isSignInNeeded(error) {
  if (!(error instanceof Problem) || error.status !== 401) return false;
  const message = caller
    ? "Your token has expired or been revoked. Sign in again."
    : "Sign in to see this page.";
  if (caller || byId("sign-in-form").hidden) askToSignIn(message);
  if (caller) setCaller(null);
  return true;
}

/** @type {(token: string) => Promise<void>} */
async function signIn(token) {
  const refuse = (/** @type {string} */ why) =>
    askToSignIn(html("span", { class: "error" }, `Not signed in: ${why}.`));
  if (!isSecureContext) return refuse("this page is not on HTTPS, so your token was not sent");
  if (!/^[!-~]+$/.test(token)) return refuse("that is not a token");
  keepToken(token);
  try {
    setCaller(await ask("v1/whoami"));
    byId("sign-in-form").hidden = true;
    control("token").value = "";
  } catch (error) {
    setCaller(null);
    refuse(messageOf(error));
  }
}

/** @type {(onChange: () => void) => Promise<void>} */
export async function setUpAccount(onChange) {
  on("sign-in", "click", () => askToSignIn(""));
  on("sign-in-form", "submit", () => signIn(control("token").value.trim()).then(onChange));
  on("sign-out", "click", () => {
    setCaller(null);
    onChange();
  });
  if (hasToken()) setCaller(await /** @type {Promise<Caller>} */ (ask("v1/whoami")).catch(() => null));
}
