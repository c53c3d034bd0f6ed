// Shows the view that the address names, and sends its forms.
import { follow } from "./live.js";
import { withPasskey } from "./passkey.js";
import { post, session, view } from "./server.js";
import { showTimes } from "./time.js";

const app = document.getElementById("app");
const toast = document.getElementById("toast");
let showing, toastTimer;

async function show() {
  showing?.abort();
  const { signal } = (showing = new AbortController());
  const { content } = await view(location.pathname + location.search, signal);
  const root = content.firstElementChild;
  app.replaceChildren(root);
  document.title = `${root.dataset.title} · Wirelatch`;
  showTimes();
  if (root.dataset.page) follow(root, signal, () => attempt(show));
}

async function go(address) {
  if (new URL(address, location).href !== location.href) history.pushState(null, "", address);
  await show();
  scrollTo(0, 0);
}

function tell(message, failed = false) {
  const place = (failed && app.querySelector(".problem")) || toast;
  place.textContent = message;
  toast.className = `sentence ${failed ? "failed" : ""}`;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), failed ? 10000 : 4000);
}

async function attempt(task) {
  try {
    await task();
  } catch (error) {
    if (error.name !== "AbortError") tell(error instanceof TypeError ? "The gateway cannot be reached." : error.message, true);
  }
}

// A login's secrets leave the address bar and the history before they are used.
function takeAddress(replacement) {
  const address = new URL(location);
  history.replaceState(null, "", replacement);
  return address;
}

async function enter(reply, address) {
  session.set(reply.session);
  history.replaceState(null, "", address);
  await show();
}

async function submit(form, button) {
  const action = form.getAttribute("action");
  const fields = new URLSearchParams(new FormData(form, button));
  if (form.matches("[role=search]")) return go(`${action}?${fields}`);
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  if (fields.get("decision") === "deny") fields.delete("for");
  const signed = form.matches("[data-ceremony]") || button?.matches("[data-ceremony]");
  const reply = await (signed ? withPasskey : post)(action, fields);
  const here = /^\/(login|enroll)/.test(location.pathname) ? "/" : location.pathname + location.search;
  if (reply.url) {
    sessionStorage.setItem("oidc", JSON.stringify({ flow: reply.flow, back: location.origin + here }));
    return location.assign(reply.url);
  }
  if (reply.session) return enter(reply, location.origin + here);
  if (!form.matches("[data-stay]")) await show();
  tell(reply.message);
}

async function useLink(ticket) {
  await show();
  for (;;) {
    try {
      return await enter(await post("/do/login/link", { ticket }), "/");
    } catch (error) {
      if (!error.retryAfter) throw error;
      tell("A login from this address has just failed. Yours will be tried again in a moment.", true);
      await new Promise((resolve) => setTimeout(resolve, error.retryAfter * 1000));
    }
  }
}

async function start() {
  if (location.pathname === "/login" && location.hash) return useLink(takeAddress("/login").hash.slice(1));
  if (location.pathname === "/login/oidc") {
    const fields = takeAddress("/login").searchParams;
    const { flow = "", back = "/" } = JSON.parse(sessionStorage.getItem("oidc")) ?? {};
    sessionStorage.removeItem("oidc");
    fields.set("flow", flow);
    await show();
    return enter(await post("/do/login/oidc", fields), back);
  }
  if (location.pathname === "/enroll" && location.hash) sessionStorage.setItem("invite", takeAddress("/enroll").hash.slice(1));
  await show();
  const ticket = app.querySelector("[name=ticket]");
  if (ticket) ticket.value = sessionStorage.getItem("invite");
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  attempt(() => go(link.href));
});

addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  await attempt(() => submit(form, event.submitter));
  form.ariaBusy = null;
});

addEventListener("change", ({ target }) => target.matches("[role=search] select") && target.form.requestSubmit());
addEventListener("popstate", () => attempt(start));
setInterval(showTimes, 1000);
attempt(start);
