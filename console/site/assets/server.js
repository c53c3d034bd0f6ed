// Talks to the gateway. The session is in this origin's storage, which unlike a
// cookie is not shared with other ports of the host.
export const session = {
  get: () => localStorage.getItem("session") ?? "",
  set: (key) => localStorage.setItem("session", key),
};

// The one way in which text becomes HTML, and only the gateway's views take it.
const rules = { createHTML: (html) => html };
const policy = globalThis.trustedTypes?.createPolicy("view", rules) ?? rules;

function call(path, options) {
  return fetch(path, { ...options, headers: { "Wirelatch-Session": session.get() } });
}

async function failure(response) {
  return Object.assign(new Error((await response.text()).trim()), { retryAfter: Number(response.headers.get("Retry-After")) });
}

export async function view(address, signal) {
  const response = await call(`/view${address}`, { signal });
  if (response.status === 204) return { status: 204 };
  if (response.status >= 500 || !response.headers.get("Content-Type")?.startsWith("text/html")) throw await failure(response);
  const template = document.createElement("template");
  template.innerHTML = policy.createHTML(await response.text());
  signal.throwIfAborted();
  return { status: response.status, version: response.headers.get("Wirelatch-Version"), content: template.content };
}

export async function post(action, fields) {
  const response = await call(action, { method: "POST", body: new URLSearchParams(fields) });
  if (!response.ok) throw await failure(response);
  return response.json();
}
