// The server renders every page. This adds the keys and the search, and swaps pages in place.
"use strict";

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const POLL_MS = 500;
let busy = false; // Keys are dropped meanwhile, so that none labels an item that was never seen.

async function load(address, body) {
  if (busy) return;
  busy = true;
  document.body.setAttribute("aria-busy", "true");
  try {
    const response = await fetch(address, body && { method: "POST", body });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const focused = all(".listing li button").indexOf(document.activeElement);
    one("#page").replaceWith(fresh.querySelector("#page"));
    document.title = fresh.title;
    one("#offline").hidden = true;
    one("#spoken").textContent = one(".status .notice")?.textContent ?? "";
    if (response.ok) history.replaceState(null, "", response.url);
    const row = all(".listing li button").slice(0, focused + 1).pop();
    (row ?? one("main")).focus({ preventScroll: true });
    if (!row) scrollTo(0, 0);
    begin();
  } catch {
    one("#offline").hidden = false;
  } finally {
    busy = false;
    document.body.removeAttribute("aria-busy");
  }
}

function begin() {
  highlight(one(".suggested"));
  if (one("[data-poll]")) setTimeout(() => one("[data-poll]") && load(location.href), POLL_MS);
}

function highlight(choice) {
  one(".chosen")?.classList.remove("chosen");
  choice?.classList.add("chosen");
}

const offered = () => all(".choices li:not([hidden]) .choice").sort((a, b) => order(a) - order(b));
const order = (choice) => Number(choice.parentElement.style.order);
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// Lower is better: the name itself, its start, the starts of its words, then any part of it.
function rank(name, typed) {
  const [words, parts] = [name, typed].map((text) => text.split(/[\s_./:-]+/));
  const place = [
    words.join() === parts.join(),
    words.join().startsWith(parts.join()),
    parts.every((part) => words.some((word) => word.startsWith(part))),
    parts.every((part) => name.includes(part)),
  ].indexOf(true);
  return place < 0 ? null : place;
}

function find(everything = false) {
  const typed = one("#find").value.trim();
  let known = false;
  for (const row of all(".choices li[data-name]")) {
    const place = typed ? rank(plain(row.dataset.name), plain(typed)) : 0;
    const usual = everything || "likely" in row.dataset || row.querySelector(":checked");
    row.hidden = typed ? place === null : !usual;
    row.style.order = place ?? 0;
    known ||= row.dataset.name.toLowerCase() === typed.toLowerCase();
  }
  const novel = one("#new");
  novel.hidden = !typed || known;
  novel.style.order = 9;
  novel.querySelector(".name").textContent = novel.querySelector("[name]").value = typed;
  // A new label takes a second Enter, as it may be a slip of the fingers.
  const first = offered().find((choice) => !novel.contains(choice));
  highlight(typed ? first : one(".suggested"));
  one(".choices").scrollTop = 0;
}

function step(by, items, current) {
  const at = items.indexOf(current);
  return items.at(at < 0 ? Math.min(by, 0) : (at + by) % items.length);
}

// Returns whether the key was ours.
function press(key, target) {
  const typing = target.matches("#find, #search");
  const search = one("#find, #search");
  const vertical = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (key === "Escape" && typing) {
    if (target.id === "find") {
      target.value = "";
      find();
    }
    one("main").focus({ preventScroll: true });
  } else if (vertical && target.id === "find") {
    highlight(step(vertical, offered(), one(".chosen")));
    one(".chosen")?.scrollIntoView({ block: "nearest" });
  } else if (vertical && one(".listing li button")) {
    step(vertical, all(".listing li button"), target).focus();
  } else if (key === "Enter") {
    if (target.matches("a, button, #search")) return false;
    const choice = one(".chosen, [data-key=Enter]");
    if (choice) choice.click();
    else if (typing) highlight(offered()[0]);
  } else if (typing && (target.value || !key.startsWith("Arrow"))) {
    return false;
  } else if (key === "[" || key === "]") {
    step(key === "[" ? -1 : 1, all("nav a"), one("nav [aria-current]"))?.click();
  } else if (one(`[data-key="${CSS.escape(key)}"]`)) {
    one(`[data-key="${CSS.escape(key)}"]`).click();
  } else {
    if (/^[\p{L}/]$/u.test(key) || key === "Dead" || key === "Process") search?.focus();
    return key === "/";
  }
  return true;
}

addEventListener("keydown", (event) => {
  const command = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  const undoing = command && event.key === "z" && !event.shiftKey;
  if (event.isComposing || (command && !undoing) || (event.altKey && event.key.length > 1)) return;
  const held = event.repeat && /^(\d|Enter|ArrowLeft|ArrowRight|z)$/.test(event.key);
  const editing = event.target.matches("#find, #search") && event.target.value;
  if (held && !editing) event.preventDefault();
  else if (press(undoing ? "ArrowLeft" : event.key, event.target)) event.preventDefault();
});

addEventListener("input", ({ target }) => {
  if (target.id === "find") return find();
  if (target.name !== "tag") return;
  if (target.closest("#new")) {
    const row = one("#new").cloneNode(true);
    row.removeAttribute("id");
    row.dataset.name = target.value;
    row.querySelector(".chosen")?.classList.remove("chosen");
    one("#new").before(row);
    target.checked = false;
  }
  if (one("#find").value) one("main").focus({ preventScroll: true });
  one("#find").value = "";
  find();
});

// A touch on the search shows every label, for those who cannot guess a name.
addEventListener("click", ({ target }) => target.id === "find" && find(true));

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const fields = new URLSearchParams(new FormData(form, submitter));
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  event.preventDefault();
  if (form.method === "post") load(address, fields);
  else load(`${address}?${fields}`);
});

begin();
