// Requests to the server, in this tab's name.

import { showOutage } from "./messages.js";
import { recall, remember } from "./parts.js";

const STOPPED = "The review server has stopped. Everything that you decided is saved. Start ncdbench review again, and open the address that it prints.";
const RESTARTED = "The review server was started again, and has a new address. Everything that you decided is saved. Open the address that it printed.";

// The id is in storage only between two loads: a duplicated tab copies the storage, and must not share our Undo.
const tab = recall("tab") ?? crypto.randomUUID();
remember("tab", null);
addEventListener("pagehide", () => remember("tab", tab));

export class Outage extends Error {}

export async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ tab, ...body }) };
  const response = await fetch(`api/${path}`, { priority: "high", ...options }).catch(() => null);
  const outage = !response ? STOPPED : response.status === 403 ? RESTARTED : "";
  showOutage(outage);
  if (outage) throw new Outage(outage);
  if (response.ok) return response.json();
  const { error, exists } = await response.json().catch(() => ({}));
  const otherwise = response.status === 410 ? "This list was out of date. Try again." : `The server failed (${response.status}). Its terminal says why.`;
  throw Object.assign(new Error(error ?? otherwise), { exists, status: response.status });
}
