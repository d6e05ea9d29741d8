// Calls to the service. The token travels in a header, and is kept only for the life of the tab.

import { byId, element } from "./dom.js";

const KEY = "sdp-token";

export const token = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

export class Problem extends Error {
  constructor(status, { detail, errors }) {
    super(detail);
    this.status = status;
    this.errors = errors?.length ? errors : [{ path: "", message: detail }];
  }
}

export async function call(path, { method = "GET", body, signal, as = token.get() } = {}) {
  const headers = { Authorization: `Bearer ${as}`, ...(body !== undefined && { "Content-Type": "application/json" }) };
  let response;
  try {
    response = await fetch(path, { method, headers, body, signal, cache: "no-store" });
  } catch (error) {
    throw signal?.aborted ? error : new Problem(0, { detail: "The service does not answer." });
  }
  if (response.ok) return response;
  if (response.status === 401 && as === token.get()) {
    token.forget();
    location.reload();
  }
  const unexplained = { detail: `The service answered ${response.status}.` };
  throw new Problem(response.status, await response.json().catch(() => unexplained));
}

export const json = async (path, options) => (await call(path, options)).json();

// A plain link could not carry the token, so the file is fetched first.
export async function download(path, name) {
  const url = URL.createObjectURL(await (await call(path)).blob());
  element("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export function report(error) {
  byId("trouble").textContent = error?.message ?? "";
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
