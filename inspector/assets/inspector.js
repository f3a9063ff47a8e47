// The server renders every page, and each works without this script. The script
// keeps a page current, sends answers in place, and shows times in the reader's zone.

const main = document.getElementById("main");
const liveButton = document.getElementById("live");

// Times

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto", style: "short" });
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

function ago(date) {
  const seconds = (date - Date.now()) / 1000;
  const unit = units.find(([, size]) => Math.abs(seconds) >= size);
  if (unit) return relative.format(Math.trunc(seconds / unit[1]), unit[0]);
  return seconds > 5 ? "in under a minute" : "just now";
}

function clock(date) {
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { dateStyle: today ? undefined : "medium", timeStyle: "medium", hourCycle: "h23" });
}

function localize(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const text = time.classList.contains("clock") ? clock(date) : ago(date);
    if (time.textContent !== text) time.textContent = text;
    time.title ||= date.toLocaleString();
  }
}

// Updating in place, so that focus, selection, scrolling and typing all survive

// Elements are matched by id and otherwise by position. What the reader has
// changed is left alone: a form marked data-keep, and whether a fold is open.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") && fresh.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const key = (node) => node.getAttribute?.("id") || node.nodeName;
  const spare = Map.groupBy(old.childNodes, key);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
  for (const unmatched of spare.values()) unmatched.forEach((node) => node.remove());
  // Moving an element takes its focus away, so text makes way for it instead.
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    if (match?.nodeType === Node.ELEMENT_NODE) {
      while (next && next.nodeType !== Node.ELEMENT_NODE) next = next.nextSibling;
    }
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? node, next);
    if (match) morph(match, node);
  }
}

// load returns a page of the inspector's. It throws on anything else, such as the host's login page.
async function load(url, options) {
  const response = await fetch(url, { signal: AbortSignal.timeout(30_000), ...options });
  if (response.status === 304) return { response };
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.querySelector("main[data-revision]")) throw new Error(`the server said ${response.status}`);
  localize(page);
  return { response, page };
}

let latest = 0;

async function refresh(revision) {
  const mine = ++latest;
  const { response, page } = await load(location.href, { headers: revision ? { "If-None-Match": revision } : {} });
  if (response.status >= 500) throw new Error(`the server said ${response.status}`);
  if (!page || mine !== latest) return;
  for (const id of ["main", "sections"]) morph(document.getElementById(id), page.getElementById(id));
}

// Following the store

let paused = false;
let swapping = false;

function showLive(state) {
  liveButton.textContent = state;
  liveButton.className = state.toLowerCase();
}

async function follow() {
  const began = performance.now();
  if (!paused && !swapping && !document.hidden) {
    const state = await refresh(main.dataset.revision).then(() => "Live", () => "Offline");
    if (!paused) showLive(state);
  }
  localize(main);
  // A page that is slow to make is asked for less often.
  const pause = Math.max(main.dataset.revision ? 1000 : 2500, 5 * (performance.now() - began));
  setTimeout(follow, Math.min(pause, 10_000));
}

// swap shows the page at the current URL, whatever the revision.
async function swap() {
  swapping = true;
  main.dataset.revision &&= '""';
  await refresh().catch(() => location.reload());
  swapping = false;
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-swap]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.pushState(null, "", link.search);
  await swap();
  const stage = document.getElementById("step");
  const top = stage?.getBoundingClientRect().top;
  if (top < 0 || top > innerHeight - 120) {
    stage.scrollIntoView();
    stage.focus({ preventScroll: true });
  }
});

addEventListener("popstate", () => liveButton && swap());

// Answering

let toastTimer;

function toast(text, bad) {
  const element = document.getElementById("toast");
  element.textContent = text;
  element.classList.toggle("bad", bad);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), bad ? 15_000 : 5000);
}

async function answer(form) {
  const { page } = await load(form.getAttribute("action"), { method: "POST", body: new URLSearchParams(new FormData(form)) });
  const rejected = page.getElementById(form.getAttribute("id"));
  if (rejected) {
    // The server sends no secret back, so what was typed is carried over here.
    for (const field of form.elements) {
      for (const twin of rejected.elements) {
        if (!field.name || twin.name !== field.name) continue;
        if (field.type !== "radio" && field.type !== "checkbox") twin.value = field.value;
        else if (twin.value === field.value) twin.checked = field.checked;
      }
    }
    form.replaceWith(rejected);
    const invalid = rejected.querySelector("[aria-invalid]");
    (invalid?.querySelector("input, textarea, select") ?? invalid ?? rejected.querySelector("[role=alert]")).focus();
    return;
  }
  const saved = page.getElementById("saved");
  toast(saved?.textContent ?? [...page.querySelectorAll("main h1, main p.text, main p.advice")].map((e) => e.textContent).join(". "), !saved);
  if (saved) {
    await swap();
    main.focus({ preventScroll: true });
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches(".answer") || !liveButton) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  await answer(form).catch((error) => toast(`The answer may not have been saved: ${error.message}. Sending it again is safe.`, true));
  form.ariaBusy = null;
});

localize(main);
if (liveButton) {
  liveButton.hidden = false;
  showLive("Live");
  liveButton.addEventListener("click", () => showLive((paused = !paused) ? "Paused" : "Live"));
  setTimeout(follow, 1000);
}
