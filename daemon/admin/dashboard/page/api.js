// Talking to the daemon, and knowing whether it is there.

export const CONNECTED = "connected";
export const AWAY = "away";
export const SIGNED_OUT = "signed-out";

const PROOF_MILLISECONDS = 10_000;

// It sends "change" whenever `state` has changed.
export const connection = Object.assign(new EventTarget(), { state: null });

export class Disconnected extends Error {
  constructor() {
    super(connection.state === AWAY ? "The daemon is not answering." : "This browser is not signed in.");
  }
}

function become(state) {
  if (connection.state === state) return;
  connection.state = state;
  connection.dispatchEvent(new Event("change"));
}

export async function signIn(code) {
  try {
    const { token } = await (await fetch("sign-in", { method: "POST", body: code })).json();
    if (token) localStorage.setItem("token", token);
  } catch {
    become(AWAY);
  }
}

// While the daemon is away another program may take its port, so the token is not sent again until
// whatever answers has shown that it holds the token already.
export async function checkConnection() {
  const token = localStorage.getItem("token");
  const challenge = hex(crypto.getRandomValues(new Uint8Array(16)));
  let proof;
  try {
    const signal = AbortSignal.timeout(PROOF_MILLISECONDS);
    proof = await (await fetch(`proof?challenge=${challenge}`, { signal })).text();
  } catch {
    return become(AWAY);
  }
  become(token && (await isProof(proof, token, challenge)) ? CONNECTED : SIGNED_OUT);
}

async function isProof(proof, token, challenge) {
  // Browsers withhold it from plain HTTP beyond loopback, where the network is trusted anyway.
  if (!crypto.subtle) return true;
  const bytes = (text) => new TextEncoder().encode(text);
  const hmac = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", bytes(token), hmac, false, ["sign"]);
  return proof === hex(new Uint8Array(await crypto.subtle.sign(hmac, key, bytes(challenge))));
}

function hex(bytes) {
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function post(path, body) {
  if (connection.state !== CONNECTED) throw new Disconnected();
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) })
    .catch(() => null);
  if (!response || response.status === 401) {
    become(response ? SIGNED_OUT : AWAY);
    throw new Disconnected();
  }
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.error ?? `The daemon answered “${response.statusText}”.`);
}

// Gives { result, notes }.
export function runWithNotes(command, args = {}) {
  return post("api/command", { command, arguments: args });
}

export async function run(command, args) {
  return (await runWithNotes(command, args)).result;
}

// A memory's text as parts, each with a tree of nodes. See markdown.py.
export function documentOf(text) {
  return post("api/document", { text });
}
