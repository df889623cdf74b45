// The review page. Users' text reaches the document only as text nodes, never as HTML.
"use strict";

const PAGE_SIZE = 48;
const MATRIX_MAX_CLASSES = 40; // Of a larger matrix, only the largest confusions are listed.
const LISTED_CELLS = 20;
const SETS = [0, 1];
const NEW_CLASS = "\u0000new"; // The value of a menu's last entry; no label can equal it.

const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const items = content.items.map(([id, a, b, suggestedA, suggestedB, doubt, preview]) => (
  { id, given: [a, b], suggested: [suggestedA, suggestedB], doubt, preview }
));

let choices = loadChoices(); // by id: the labels that the item had, and those chosen for it
let shown = items; // the items that pass the filters
let current = 0; // the selected item's place in `shown`

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Choices

function loadChoices(fallback = new Map()) {
  if (!byId("no-storage").hidden) return fallback; // Storing has failed, so the store is behind.
  try {
    return new Map(JSON.parse(localStorage.getItem(content.storageKey)));
  } catch {
    byId("no-storage").hidden = false;
    return fallback;
  }
}

const samePair = (first, second) => first[0] === second[0] && first[1] === second[1];

// A choice lapses when the item's labels have since been changed to something else.
function chosen(item) {
  const choice = choices.get(item.id);
  const holds = choice && (samePair(choice.given, item.given) || samePair(choice.labels, item.given));
  return holds ? choice.labels : null;
}

function stateOf(item) {
  const labels = chosen(item);
  if (!labels) return "undecided";
  return samePair(labels, item.given) ? "kept" : "changed";
}

// Record `labels` for the selected item, or forget its choice if they are null.
function decide(labels) {
  const item = shown[current];
  choices = loadChoices(choices); // Another tab may have added some.
  if (labels) choices.set(item.id, { given: item.given, labels });
  else choices.delete(item.id);
  try {
    localStorage.setItem(content.storageKey, JSON.stringify([...choices]));
  } catch {
    byId("no-storage").hidden = false;
  }
  paintCard(currentCard(), item);
  paintTally();
}

function decideAndAdvance(labels) {
  decide(labels);
  select(current + 1);
}

const keep = () => content.labelled && decideAndAdvance(shown[current].given);
const accept = () => decideAndAdvance(shown[current].suggested);
const undo = () => decide(null);

function changeLabel(set, value) {
  const item = shown[current];
  const labels = [...(chosen(item) ?? item.given)];
  const typed = value === NEW_CLASS ? prompt(`New class of ${content.setNames[set]}`) : value;
  if (!typed?.trim()) return paintCard(currentCard(), item);
  labels[set] = typed.trim();
  decide(labels);
  if (value === NEW_CLASS) { // Offer the new class on the other cards too.
    paintPage();
    select(current);
  }
}

// Cards

const currentCard = () => byId("cards").children[current % PAGE_SIZE];

function classesOf(set) {
  const added = [...choices.values()].map((choice) => choice.labels[set]).filter(Boolean);
  return [...new Set([...content.classNames[set], ...added])];
}

function makeCard(item, place) {
  const card = byId("card").content.firstElementChild.cloneNode(true);
  const { file, image, audio, text } = item.preview;
  const preview = card.querySelector(".preview");
  if (image) preview.append(element("img", { src: image, alt: item.id, loading: "lazy" }));
  else if (audio) preview.append(element("audio", { src: audio, controls: true, preload: "metadata" }));
  else preview.append(text ?? "No preview. Click the name to open the file.");
  Object.assign(card.querySelector(".id"), { textContent: item.id }, file && { href: file });
  card.querySelector(".doubt").textContent = `doubt ${item.doubt.toFixed(2)}`;

  // Capturing makes the card the selected one before its buttons and menus act.
  for (const type of ["focusin", "click", "change"]) {
    card.addEventListener(type, () => markCurrent(place), true);
  }
  card.querySelector(".keep").onclick = keep;
  card.querySelector(".accept").onclick = accept;
  card.querySelector(".undo").onclick = undo;
  card.querySelectorAll("select").forEach((menu, set) => {
    menu.onchange = () => changeLabel(set, menu.value);
  });
  paintCard(card, item);
  return card;
}

function paintCard(card, item) {
  const state = stateOf(item);
  const labels = chosen(item) ?? item.given;
  card.classList.toggle("kept", state === "kept");
  card.classList.toggle("changed", state === "changed");
  card.querySelector(".state").textContent =
    state === "undecided" ? "" : content.labelled ? state : "labelled";
  card.querySelector(".undo").disabled = state === "undecided";
  for (const set of SETS) {
    const menu = card.querySelectorAll("select")[set];
    const hints = [];
    if (labels[set] !== item.suggested[set]) hints.push(`suggested: ${item.suggested[set]}`);
    if (item.given[set] && labels[set] !== item.given[set]) hints.push(`was: ${item.given[set]}`);
    card.querySelectorAll(".hint")[set].textContent = hints.join(" · ");
    // Replacing the options would interrupt someone who is typing a name into the menu.
    if (![...menu.options].some((option) => option.value === labels[set])) fillMenu(menu, set);
    menu.value = labels[set];
  }
}

function fillMenu(menu, set) {
  menu.replaceChildren(
    element("option", { value: "", disabled: true }, "(no label)"),
    ...classesOf(set).map((name) => new Option(name, name)),
    new Option("+ new class…", NEW_CLASS),
  );
}

function paintPage() {
  const first = current - (current % PAGE_SIZE);
  const onPage = shown.slice(first, first + PAGE_SIZE);
  byId("cards").replaceChildren(...onPage.map((item, offset) => makeCard(item, first + offset)));
  byId("position").textContent = shown.length
    ? `${first + 1}–${first + onPage.length} of ${shown.length}`
    : "No item passes the filters";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= shown.length;
  markCurrent(current);
}

function paintTally() {
  const counts = { kept: 0, changed: 0, undecided: 0 };
  for (const item of items) counts[stateOf(item)] += 1;
  byId("tally").textContent = content.labelled
    ? `${counts.changed} changed, ${counts.kept} kept`
    : `${counts.changed} of ${items.length} labelled`;
}

function markCurrent(place) {
  document.querySelector("article.current")?.classList.remove("current");
  current = place;
  currentCard()?.classList.add("current");
}

const pageOf = (place) => Math.floor(place / PAGE_SIZE);

function select(wanted) {
  const place = Math.max(0, Math.min(wanted, shown.length - 1));
  const turnsPage = pageOf(place) !== pageOf(current);
  current = place;
  if (turnsPage) paintPage();
  markCurrent(place);
  currentCard().focus({ preventScroll: true });
  currentCard().scrollIntoView({ block: "nearest" });
}

// Filters

function applyFilters() {
  const state = byId("state").value;
  const wanted = SETS.map((set) => [byId(`given-${set}`).value, byId(`suggested-${set}`).value]);
  const passesClasses = (item) => wanted.every(([given, suggested], set) => (
    (!given || item.given[set] === given) && (!suggested || item.suggested[set] === suggested)
  ));
  const isDisputed = (item) => SETS.some((set) => item.given[set] && item.given[set] !== item.suggested[set]);
  const passesState = (item) => state === "all" || (state === "disputed" ? isDisputed(item) : stateOf(item) === state);
  shown = items.filter((item) => passesClasses(item) && passesState(item));
  current = 0;
  paintPage();
}

function showCell(set, given, suggested) {
  for (const menu of document.querySelectorAll(".filters select")) menu.selectedIndex = 0;
  byId(`given-${set}`).value = given;
  byId(`suggested-${set}`).value = suggested;
  applyFilters();
}

function makeMatrix(set) {
  const names = content.classNames[set];
  const counts = new Map();
  for (const { given, suggested } of items) {
    const key = JSON.stringify([given[set], suggested[set]]);
    if (given[set]) counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  const cell = (given, suggested) => {
    const count = counts.get(JSON.stringify([given, suggested]));
    const properties = {
      className: given === suggested ? "" : "disputed",
      title: `labelled ${given}, suggested ${suggested}`,
      onclick: () => showCell(set, given, suggested),
    };
    return element("td", {}, count ? element("button", properties, count) : "");
  };
  const row = (heading, ...cells) => element("tr", {}, element("th", {}, heading), ...cells);
  const table = (caption, ...parts) => (
    element("table", {}, element("caption", {}, `${content.setNames[set]}: ${caption}`), ...parts)
  );
  if (names.length > MATRIX_MAX_CLASSES) {
    const largest = [...counts].sort((first, second) => second[1] - first[1])
      .map(([key]) => JSON.parse(key)).filter(([given, suggested]) => given !== suggested);
    const rows = largest.slice(0, LISTED_CELLS).map((pair) => row(pair.join(" → "), cell(...pair)));
    return table("labelled → suggested", ...rows);
  }
  return table(
    "labelled in rows, suggested in columns",
    element("thead", {}, row("", ...names.map((name) => element("th", {}, element("span", {}, name))))),
    ...names.map((given) => row(given, ...names.map((suggested) => cell(given, suggested)))),
  );
}

// The download

// As formats/spreadsheet.py does, put an apostrophe before what a spreadsheet would run.
function csvCell(text) {
  const safe = /^([=@\t\r]|[+-](?!\d+(\.\d+)?$))/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function correctionsCsv() {
  // An empty cell means "keep this label", and a later row wins over an earlier one.
  const rows = new Map();
  const add = (id, labels) => rows.set(id, SETS.map((set) => labels[set] || (rows.get(id)?.[set] ?? "")));
  for (const [id, ...labels] of content.corrections) add(id, labels);
  for (const item of items.filter((item) => stateOf(item) === "changed")) {
    add(item.id, chosen(item).map((label, set) => (label === item.given[set] ? "" : label)));
  }
  const lines = [...rows].map(([id, labels]) => `${[id, ...labels].map(csvCell).join(",")}\n`);
  const csv = `id,a,b\n${lines.join("")}`;
  return /[^\x00-\x7f]/.test(csv) ? `\ufeff${csv}` : csv; // Excel needs the mark to read UTF-8.
}

function download() {
  choices = loadChoices(choices);
  const href = URL.createObjectURL(new Blob([correctionsCsv()], { type: "text/csv" }));
  element("a", { href, download: "corrections.csv" }).click();
}

// The keyboard

function playOrOpen() {
  const player = currentCard().querySelector("audio");
  if (!player) return currentCard().querySelector(".id").click();
  for (const other of document.querySelectorAll("audio")) if (other !== player) other.pause();
  return player.paused ? player.play() : player.pause();
}

const columnCount = () => getComputedStyle(byId("cards")).gridTemplateColumns.split(" ").length;
const KEYS = {
  arrowleft: () => select(current - 1),
  arrowright: () => select(current + 1),
  arrowup: () => select(current - columnCount()),
  arrowdown: () => select(current + columnCount()),
  k: keep,
  s: accept,
  u: undo,
  a: () => currentCard().querySelectorAll("select")[0].focus(),
  b: () => currentCard().querySelectorAll("select")[1].focus(),
  " ": playOrOpen,
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !shown.length) return;
  const key = event.key.toLowerCase();
  let action = KEYS[key];
  if (event.target.matches("select")) { // A menu takes the letters; Enter and Escape leave it.
    action = ["enter", "escape"].includes(key) && (() => select(current));
  } else if (key === " " && event.target.matches("button, summary, audio")) {
    action = null;
  }
  if (action) {
    event.preventDefault();
    action();
  }
}

function start() {
  for (const set of SETS) {
    for (const side of ["given", "suggested"]) {
      const options = content.classNames[set].map((name) => new Option(name, name));
      byId(`${side}-${set}`).append(new Option("any", ""), ...options);
    }
    if (content.labelled) byId("matrices").append(makeMatrix(set));
  }
  for (const menu of document.querySelectorAll(".filters select")) menu.onchange = applyFilters;
  byId("clear").onclick = () => showCell(0, "", "");
  byId("previous").onclick = () => select((pageOf(current) - 1) * PAGE_SIZE);
  byId("next").onclick = () => select((pageOf(current) + 1) * PAGE_SIZE);
  byId("download").onclick = download;
  document.addEventListener("keydown", onKey);
  applyFilters();
  paintTally();
}

start();
