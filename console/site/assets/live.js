// Keeps an open page true without moving anything under a click: a card is
// never replaced or removed, and a new one goes last and is deaf for a moment.
import { view } from "./server.js";
import { showTimes } from "./time.js";

const deafFor = 800;
const awake = new WeakSet();
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function updateButtons(card) {
  const buttons = card.querySelector("fieldset");
  if (buttons) buttons.disabled = !awake.has(card) || !card.querySelector("[data-open]");
}

async function wake(card) {
  await sleep(deafFor);
  awake.add(card);
  updateButtons(card);
}

function apply(root, update) {
  for (const fresh of [...update.children]) {
    const old = document.getElementById(fresh.id);
    if (fresh.matches("[data-live]")) {
      if (old && !old.isEqualNode(fresh)) old.replaceWith(fresh);
    } else if (!old) {
      root.querySelector("#cards").append(fresh);
      wake(fresh);
    }
  }
  root.querySelectorAll(".card").forEach(updateButtons);
  const waiting = root.querySelector("#waiting").textContent;
  document.title = `${waiting && `(${waiting}) `}${root.dataset.title} · Wirelatch`;
  showTimes();
}

// A browser allows a host few connections, so a hidden tab asks now and then instead of waiting.
function whileHidden() {
  return new Promise((resolve) => {
    setTimeout(resolve, 15000);
    document.addEventListener("visibilitychange", resolve, { once: true });
  });
}

export async function follow(root, signal, loggedOut) {
  root.querySelectorAll(".card").forEach(wake);
  for (let seen = ""; !signal.aborted; await (document.hidden ? whileHidden() : sleep(100))) {
    const shown = [...root.querySelectorAll(".card:not(:has([data-over]))")].map((card) => card.dataset.hold);
    const query = new URLSearchParams({ seen: document.hidden ? "" : seen, shown: shown.join(" ") });
    if (root.querySelector("#cards")) query.set("list", "");
    try {
      const { status, version, content } = await view(`/live?${query}`, signal);
      if (status === 401) return loggedOut();
      root.classList.remove("offline");
      if (content) apply(root, content);
      seen = version ?? seen;
    } catch {
      root.classList.add("offline");
      seen = "";
      await sleep(2000);
    }
  }
}
