// The server renders every page. This adds the keys and the search, and swaps pages in place.
"use strict";

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const POLL_MS = 500;
const UNREAD_MS = 300; // Nobody has read a page this new, so a click or key on it decides nothing.
const DIGIT_MS = 350; // A digit is a label's key only if no more typing follows.
let loads = 0;
let typedAhead = null; // While a page is on its way: what has been typed for its search field.
let poll, digit; // Timers.

const isBusy = () => document.body.hasAttribute("aria-busy");

// A poll leaves the page usable, and gives way to any later request.
async function load(address, body, isPoll = false) {
  if (isBusy()) return;
  const number = ++loads;
  clearTimeout(poll);
  if (!isPoll) {
    document.body.setAttribute("aria-busy", "true");
    document.body.classList.add("waiting");
    typedAhead = "";
  }
  const response = await fetch(address, body && { method: "POST", body }).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (number !== loads) return;
  const fresh = new DOMParser().parseFromString(html ?? "", "text/html");
  const page = fresh.querySelector("#page");
  one("#offline").hidden = Boolean(page);
  if (page) {
    document.title = fresh.title;
    if (response.ok) history.replaceState(null, "", response.url);
    if (isPoll && one("[data-once]")) page.querySelector(".status")?.replaceWith(one(".status"));
    swap(page);
  }
  typedAhead = null;
  document.body.classList.remove("waiting");
  if (body || one("article")) {
    document.body.setAttribute("aria-busy", "true");
    await pause(UNREAD_MS);
  }
  document.body.removeAttribute("aria-busy");
}

function swap(page) {
  const focused = all(".listing li button").indexOf(document.activeElement);
  one("#page").replaceWith(page);
  one("#spoken").textContent = one(".status .notice")?.textContent ?? "";
  const row = all(".listing li button").slice(0, focused + 1).pop();
  (row ?? one("main")).focus({ preventScroll: true });
  if (!row) scrollTo(0, 0);
  begin();
  if (typedAhead && one("#find")) typeIn(typedAhead);
}

function begin() {
  highlight(one(".suggested"));
  if (one("[data-poll]")) poll = setTimeout(load, POLL_MS, location.href, undefined, true);
}

function highlight(choice) {
  one(".chosen")?.classList.remove("chosen");
  choice?.classList.add("chosen");
}

function typeIn(text) {
  one("#find").value = text;
  one(text ? "#find" : "main").focus({ preventScroll: true });
  find();
}

const rows = () => all(".choices li[data-name]");
const offered = () => all(".choices li:not([hidden]) .choice").sort((a, b) => order(a) - order(b));
const order = (choice) => Number(choice.parentElement.style.order);
const named = (text) => rows().find((row) => row.dataset.name.toLowerCase() === text.toLowerCase());
const wordsOf = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().split(/[\s_./:-]+/);
const [EXACT, ABBREVIATED, NEW, CONTAINED] = [0, 1, 2, 3];

// "wa st" abbreviates wage_stolen. A number or a whole word abbreviates nothing: it may be a label.
function rank(row, typed) {
  const [words, parts] = [row.dataset.name, typed].map(wordsOf);
  if (row === named(typed)) return EXACT;
  const begins = parts.every((part, n) => words[n]?.startsWith(part));
  const isWhole = parts.length < words.length && parts.every((part) => words.includes(part));
  if (begins && !isWhole && !/\d$/.test(typed)) return ABBREVIATED;
  return parts.every((part) => words.join(" ").includes(part)) ? CONTAINED : null;
}

function find(everything = false) {
  const typed = one("#find").value.trim();
  for (const row of rows()) {
    const place = typed ? rank(row, typed) : EXACT;
    const usual = everything || "likely" in row.dataset || row.querySelector(":checked");
    row.hidden = typed ? place === null : !usual;
    row.style.order = place ?? EXACT;
  }
  const novel = one("#new");
  novel.hidden = !typed || Boolean(named(typed));
  novel.style.order = NEW;
  novel.querySelector(".name").textContent = novel.querySelector("[name]").value = typed;
  // A new label takes a second Enter, as it may be a typing mistake.
  highlight(typed ? offered().find((choice) => order(choice) < NEW) : one(".suggested"));
  one(".choices").scrollTop = 0;
}

// Tick each tag that the search field names, and add those that are new.
function tickTyped() {
  const typed = one("#find").value.trim();
  for (const name of named(typed) ? [typed] : typed.split(",").map((part) => part.trim())) {
    if (name && !named(name)) {
      const row = one("#new").cloneNode(true);
      row.removeAttribute("id");
      row.dataset.name = row.querySelector(".name").textContent = name;
      row.querySelector("input").value = name;
      row.querySelector(".chosen")?.classList.remove("chosen");
      one("#new").before(row);
    }
    if (name) named(name).querySelector("input").checked = true;
  }
  one("#new input").checked = false;
}

// The digit stays in the search field, and waits there for Enter if it starts a longer label.
function pressDigit(key, choice) {
  const startsLabel = rows().some(({ dataset: { name } }) => name !== key && name.startsWith(key));
  one("#find").value = key;
  one("#find").focus({ preventScroll: true });
  if (startsLabel) find();
  else digit = setTimeout(() => choice.click(), DIGIT_MS);
  if (!choice.parentElement.hidden) highlight(choice);
}

function step(by, items, current) {
  const at = items.indexOf(current);
  return items.at(at < 0 ? Math.min(by, 0) : (at + by) % items.length);
}

// Returns whether the key was ours.
function press(key, target) {
  const typing = target.matches("#find, #search");
  const vertical = { ArrowDown: 1, ArrowUp: -1 }[key];
  const control = one(`[data-key="${CSS.escape(key)}"]`);
  if (key === "Escape" && typing) {
    if (target.id === "find") typeIn("");
    else one("main").focus({ preventScroll: true });
  } else if (vertical && target.id === "find") {
    highlight(step(vertical, offered(), one(".chosen")));
    one(".chosen")?.scrollIntoView({ block: "nearest" });
  } else if (vertical && one(".listing li button")) {
    step(vertical, all(".listing li button"), target).focus();
  } else if (key === "Enter") {
    if (target.matches("a, button, summary, #search")) return false;
    const choice = one(".chosen, [data-key=Enter]");
    if (choice) choice.click();
    else if (typing && target.value.trim()) highlight(offered()[0]);
  } else if (typing && (target.value || target.id === "search")) {
    return false;
  } else if (key === "[" || key === "]") {
    step(key === "[" ? -1 : 1, all("nav a"), one("nav [aria-current]"))?.click();
  } else if (control?.matches(".choice")) {
    if (typing || isBusy()) return one("#find").focus({ preventScroll: true });
    pressDigit(key, control);
  } else if (control) {
    control.click();
  } else {
    if (/^([\p{L}\d/]|Dead|Process)$/u.test(key)) one("#find, #search")?.focus();
    return key === "/";
  }
  return true;
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const command = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  const undoing = command && key === "z" && !event.shiftKey;
  if (event.isComposing || (command && !undoing) || (event.altKey && key.length > 1)) return;
  if (one("#help").matches(":popover-open") && key !== "?") {
    if (key !== "Escape") event.preventDefault();
    return;
  }
  digit = clearTimeout(digit);
  const isHeld = event.repeat && /^(\d|Enter|ArrowLeft|ArrowRight|z)$/.test(key);
  if (typedAhead !== null) {
    if (key === "Backspace") typedAhead = typedAhead.slice(0, -1);
    else if (!undoing && !isHeld && (typedAhead ? /^.$/u : /^[\p{L}\d]$/u).test(key)) typedAhead += key;
    if (!/^F\d/.test(key)) event.preventDefault();
  } else if (isHeld && !(target.matches("#find, #search") && target.value && key.startsWith("Arrow"))) {
    event.preventDefault();
  } else if (press(undoing ? "ArrowLeft" : key, target)) {
    event.preventDefault();
  }
});

addEventListener("input", ({ target }) => {
  if (target.id === "find") {
    find();
  } else if (target.id === "together") {
    for (const box of all("[name=copy]")) box.checked = target.checked;
  } else if (target.name === "copy") {
    const ticked = all("[name=copy]:checked").length;
    one("#together").checked = ticked === all("[name=copy]").length;
    one("#together").indeterminate = ticked > 0 && !one("#together").checked;
  } else if (target.name === "tag") {
    if (target.closest("#new")) tickTyped();
    if (one("#find").value) typeIn("");
  }
});

// The second click of a double click was aimed at the page before.
addEventListener("click", (event) => {
  const { target, detail } = event;
  digit = clearTimeout(digit);
  if (target.closest("main") && (isBusy() || (detail === 2 && target.closest("button")))) {
    event.preventDefault();
  } else if (target.id === "find") {
    find(true); // Every label, for those who cannot guess a name.
  }
}, true);

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  event.preventDefault();
  if (submitter?.name === "tags") {
    const match = one("li[data-name] .chosen input");
    if (match) match.checked = true;
    else tickTyped();
  }
  const fields = new URLSearchParams(new FormData(form, submitter));
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (form.method === "post") load(address, fields);
  else load(`${address}?${fields}`);
});

begin();
