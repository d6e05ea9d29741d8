// Signing in, and starting the page's parts. The address ends with the ID of the job on show.

import { call, token } from "./api.js";
import { byId } from "./dom.js";
import { startEditor } from "./editor.js";
import { follow } from "./job.js";
import { refresh, startOverview } from "./overview.js";

async function enter() {
  await startEditor((job) => (location.hash = job.id));
  byId("door").hidden = true;
  byId("desk").hidden = byId("sign-out").hidden = false;
  byId("example").focus();
  const showJob = () => follow(location.hash.slice(1), refresh);
  addEventListener("hashchange", () => {
    showJob();
    refresh();
  });
  showJob();
  startOverview();
}

async function signIn(event) {
  event.preventDefault();
  const typed = byId("token").value.trim();
  try {
    await call("v1/cluster", { as: typed });
  } catch (problem) {
    const refused = problem.status === 401 || !/^[ -~]*$/.test(typed);
    byId("token-error").textContent = refused ? "The service does not know this token." : problem.message;
    return;
  }
  if (token.get()) return; // the form was sent twice
  token.set(typed);
  byId("token").value = "";
  await enter();
}

byId("sign-in").addEventListener("submit", signIn);
byId("sign-out").addEventListener("click", () => {
  token.forget();
  location.replace("./");
});

if (token.get()) {
  await enter();
} else {
  byId("door").hidden = false;
  byId("token").focus();
}
