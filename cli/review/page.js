// The table's text reaches the page only through textContent and attributes, so markup in it stays text.

import { get, photoOf, post, useToken } from "./requests.js";

const PHOTOS_AHEAD = 4;
const POLL_MILLISECONDS = 1000;
const LISTED_QUESTIONS = 200;
const NUMBER_KEYS = 9;

const byId = (id) => document.getElementById(id);
const percent = (score) => (score === null ? "" : `${Math.round(score * 100)}%`);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const typed = byId("typed");
const byTouch = matchMedia("(pointer: coarse)");

let table = { rows: [] };
let rows = new Map(); // by id
let matching = []; // the rows that the filter lets through
let queue = []; // those still to be seen; the first is on show
let history = []; // { id, skipped }, the latest last
const seen = new Map(); // for each row decided or skipped in this pass, whether it was skipped
let dismissedNotices = 0;

// Setting an alert to the text that it has would have it read out again.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// One task at a time, so that each key applies to the row that the key before it left on show.
let turn = Promise.resolve();
let interruptions = 0;
function inTurn(task) {
  const before = interruptions;
  turn = turn.then(async () => {
    if (interruptions !== before) return; // this key was meant for a row that never came
    try {
      await task();
    } catch (error) {
      interruptions += 1;
      say("last", "");
      say("problem", error.message);
    }
  });
}

// No answer comes first, then a model's answer with no score. A person's own rows come last.
function sureness(row) {
  return row.answer ? (row.score ?? (row.model ? -1 : 2)) : -2;
}

function arrange(first) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const exact = table.rows.filter((row) => row.question.toLowerCase() === wanted);
  matching = exact.length ? exact : table.rows.filter((row) => row.question.toLowerCase().includes(wanted));
  const isWaiting = (row) => !seen.has(row.id) && (!row.checked || byId("all").checked);
  queue = matching.filter((row) => row !== first && isWaiting(row)).sort((a, b) => sureness(a) - sureness(b));
  if (first) queue.unshift(first);
  show();
}

function startAgain() {
  seen.clear();
  arrange();
}

async function loadRows() {
  const [previous, shown] = [table, queue[0]];
  table = await get("rows");
  useToken(table.token);
  rows = new Map(table.rows.map((row) => [row.id, row]));
  if (table.token !== previous.token) [history, dismissedNotices] = [[], 0];
  // A row that another program unchecked must be seen again.
  for (const [id, skipped] of seen) {
    if (table.token !== previous.token || !(skipped || rows.get(id)?.checked)) seen.delete(id);
  }
  say("file", table.file);
  document.title = `${table.file} · Review · vqa-tf`;
  const byQuestion = [...Map.groupBy(table.rows, (row) => row.question)].sort((a, b) => b[1].length - a[1].length);
  byId("questions").replaceChildren(...byQuestion.slice(0, LISTED_QUESTIONS).map(([question]) => new Option(question)));
  showStatus(table);
  // The row on show stays, so that a key already on its way does not land on another.
  const same = rows.get(shown?.id);
  const stays = same && same.image === shown.image && same.question === shown.question;
  if (shown && (!stays || same.answer !== shown.answer)) interruptions += 1;
  if (!stays) typed.value = "";
  arrange(stays ? same : undefined);
}

function showStatus({ problem, notices }) {
  say("trouble", problem && `${problem} Your decisions are kept, and go into the file as soon as they can.`);
  table.notices = notices;
  byId("notice").hidden = notices.length <= dismissedNotices;
  say("notices", notices.slice(dismissedNotices).join("\n"));
  byId("restore").hidden = !table.restorable;
  say("restore", `Make my ${counted(table.restorable, "decision")} again`);
}

async function poll() {
  try {
    const status = await get("status");
    const isStale = () => status.token !== table.token || status.version > table.version;
    if (isStale()) inTurn(() => isStale() && loadRows());
    else showStatus(status);
  } catch (error) {
    say("trouble", error.message);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

// Where the answer is a number, 3 must mean three and not the third runner-up.
function numberKeys(row) {
  const isNumeric = /^\P{L}*\d/u.test(row.answer || row.alternatives[0]?.[0]) || /^how many\b/i.test(row.question);
  return isNumeric ? 0 : Math.min(row.alternatives.length, NUMBER_KEYS);
}

function fillChoice(button, verb, answer, score) {
  button.querySelector(".name").textContent = answer;
  button.querySelector(".score").textContent = percent(score);
  button.ariaLabel = `${verb} ${answer} ${percent(score)}`.trim();
  return button;
}

function showPhoto(row) {
  const photo = photoOf(row);
  byId("frame").replaceChildren(photo.element ?? ""); // never the last photo beside this question
  if (!photo.element) photo.ready.then((element) => queue[0] === row && byId("frame").replaceChildren(element));
  photo.ready.then(() => queue[0] === row && queue.slice(1, PHOTOS_AHEAD + 1).forEach(photoOf));
}

function showRow(row) {
  const keys = numberKeys(row);
  showPhoto(row);
  const facts = [row.image, `row ${row.number}`, row.model && `answered by ${row.model}`, row.checked && "checked"];
  say("caption", facts.filter(Boolean).join(" · "));
  say("question", row.question);
  fillChoice(byId("accept"), "Accept", row.answer, row.score).hidden = !row.answer;
  byId("alternatives").replaceChildren(
    ...row.alternatives.map(([answer, score], index) => {
      const button = byId("alternative").content.firstElementChild.cloneNode(true);
      button.querySelector("kbd").textContent = index < keys ? index + 1 : "";
      button.addEventListener("click", () => decide(() => ({ pick: index })));
      return fillChoice(button, "Pick", answer, score);
    }),
  );
  typed.placeholder = row.answer ? "Or type the answer" : "Type the answer";
  say("keys", `To correct it, type and press Enter.${keys ? " For a number, press Space first." : ""}`);
  const others = row.alternatives.map(([answer], index) => (index < keys ? `${index + 1}: ${answer}` : answer));
  say("spoken", `${row.question} ${row.answer || "No answer"} ${percent(row.score)}. ${others.join(", ")}`);
}

function showEnd() {
  const left = matching.filter((row) => !row.checked).length;
  const which = matching.length < table.rows.length ? "matching row" : "row";
  const title = left ? "Only skipped rows are left." : `Every ${which} is checked.`;
  say("end-title", matching.length ? title : "No question matches the filter.");
  say("spoken", byId("end-title").textContent);
  say("again", `Show the ${counted(left, "skipped row")}`);
  say("keys", "");
  byId("again").hidden = !left;
}

function show() {
  const [row] = queue;
  const checked = matching.filter((each) => each.checked).length;
  const which = matching.length < table.rows.length ? "matching row" : "row";
  say("count", `${checked.toLocaleString("en")} of ${counted(matching.length, which)} checked`);
  byId("progress").value = checked / (matching.length || 1);
  byId("figure").hidden = byId("form").hidden = !row;
  byId("end").hidden = Boolean(row);
  byId("undo").ariaDisabled = !history.length;
  byId("skip").ariaDisabled = !row;
  if (row) showRow(row);
  else showEnd();
  if (!document.activeElement.closest("search")) focusAnswer();
}

// On a phone, focus would open the keyboard over the photo.
function focusAnswer() {
  if (byTouch.matches) document.activeElement.blur();
  else typed.focus({ preventScroll: true });
}

function moveOn(skipped, message) {
  const { id } = queue.shift();
  history.push({ id, skipped });
  seen.set(id, skipped);
  say("problem", "");
  say("last", message);
  show();
}

// The page moves on only once the server has the decision on disk.
function decide(choose) {
  const text = typed.value;
  typed.value = "";
  inTurn(async () => {
    const [row] = queue;
    if (!row) return;
    try {
      Object.assign(row, await post(`rows/${row.id}/decide`, { revision: row.revision, ...choose(row) }));
    } catch (error) {
      typed.value = text;
      if ([403, 404, 409].includes(error.status)) await loadRows();
      throw error;
    }
    moveOn(false, `Saved “${row.answer}”.`);
  });
}

function skip() {
  typed.value = "";
  inTurn(() => queue.length && moveOn(true, "Skipped."));
}

function undo() {
  typed.value = "";
  inTurn(async () => {
    const step = history.pop();
    const row = rows.get(step?.id);
    if (!row) return;
    try {
      if (!step.skipped) Object.assign(row, await post(`rows/${row.id}/undo`, { revision: row.revision }));
    } catch (error) {
      if (error.status !== 409) history.push(step); // it may work next time
      throw error;
    }
    seen.delete(row.id);
    say("problem", "");
    say("last", "Undone.");
    queue = [row, ...queue.filter((other) => other !== row)];
    show();
  });
}

function submit() {
  const text = typed.value.trim();
  // Where digits have no shortcuts, typing a runner-up is the way to pick it.
  decide((row) => {
    const pick = numberKeys(row) ? -1 : row.alternatives.findIndex(([answer]) => answer === text);
    return pick >= 0 ? { pick } : text ? { typed: text } : {};
  });
}

// Shortcuts are keys that start no answer, and they work only while nothing is typed.
function shortcut(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey) return key === "z" ? undo : null;
  if (event.altKey) return null;
  if (key === "ArrowRight") return skip;
  if (key === "ArrowLeft") return undo;
  if (key === "Enter") return target.matches("button") ? null : submit;
  const isOnScreenKeyboard = byTouch.matches && target === typed;
  const picks = /^[1-9]$/.test(key) && queue.length && key <= numberKeys(queue[0]) && !isOnScreenKeyboard;
  return picks ? () => decide(() => ({ pick: key - 1 })) : null;
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.target.closest("search")) {
    if (event.key === "Enter") focusAnswer();
    return;
  }
  const action = typed.value ? null : shortcut(event);
  if (action) {
    event.preventDefault();
    if (!event.repeat) action(); // a key held down must not accept rows unseen
  } else if (event.key === "Escape") {
    typed.value = "";
  } else if (event.key?.length === 1 && !event.ctrlKey && !event.metaKey) {
    if (event.key !== " " || !event.target.matches("button")) typed.focus();
  }
});

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (typed.value.trim()) submit();
  else typed.focus();
});
byId("accept").addEventListener("click", () => decide(() => ({})));
byId("skip").addEventListener("click", skip);
byId("undo").addEventListener("click", undo);
byId("filter").addEventListener("input", () => inTurn(arrange));
for (const [id, kind] of [["again", "click"], ["all", "change"]]) {
  byId(id).addEventListener(kind, () => inTurn(startAgain));
}
byId("dismiss").addEventListener("click", () => {
  dismissedNotices = table.notices.length;
  byId("notice").hidden = true;
  focusAnswer();
});
byId("restore").addEventListener("click", () =>
  inTurn(async () => {
    dismissedNotices = (await post("restore", {})).notices.length;
    await loadRows();
    arrange();
  }),
);

inTurn(loadRows);
setTimeout(poll, POLL_MILLISECONDS);
