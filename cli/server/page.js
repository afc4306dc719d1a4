// The page's photo, its list of questions, and the ways to change them. Only `backend` reaches the model.

import { backend } from "./backend.js";
import { Camera } from "./camera.js";
import { Card, spoken } from "./card.js";
import { Progress } from "./progress.js";

const MAX_QUESTIONS = 20; // kept on the page, and asked again of a new photo
// Some systems know no type for HEIC, so a file without one may still be a photo.
const MAYBE_PHOTO = /^(image\/|application\/octet-stream$|$)/;

const byId = (id) => document.getElementById(id);
const announce = (text) => (byId("status").textContent = text);
const input = byId("question");
const hasTouchKeyboard = matchMedia("(pointer: coarse)"); // it covers half the screen while `input` has the focus

let photo = null; // the one on show, which every answer on show is about
let chosenFile = null; // the latest choice, for another try
let cards = []; // the newest first
const photoChange = new Progress(byId("photo-progress"), () => changePhoto(chosenFile));
const camera = new Camera({ use: usePhoto, fail: (message) => photoChange.fail(message, false) });
const preparation = new Progress(byId("model-progress"), prepare);
let setPrepared;
const prepared = new Promise((resolve) => (setPrepared = resolve)); // a photo and its questions wait for this

async function prepare() {
  preparation.start("Loading the model…");
  const megabytes = (bytes) => Math.ceil(bytes / 1e6);
  try {
    byId("model-note").textContent = await backend.prepare(({ loaded, total }) => {
      preparation.advance(loaded / total, `Loading the model… ${megabytes(loaded)} of ${megabytes(total)} MB`);
    });
  } catch (error) {
    return preparation.fail(error.message, error.canRetry);
  }
  preparation.stop();
  setPrepared();
}

function revealIfNewest(card) {
  if (card === cards[0] && !input.value) card.reveal(); // never scroll away from someone who is typing
}

async function ask(card) {
  const signal = card.progress.start("Looking…");
  if (photoChange.isRunning) return; // changePhoto asks when it is done
  if (!photo) return card.progress.fail("Choose a photo first.", false);
  try {
    const [reply] = await backend.ask(photo, [card.question], signal);
    signal.throwIfAborted();
    card.show(reply);
    announce(spoken(reply));
  } catch (error) {
    if (signal.aborted) return;
    card.progress.fail(error.message, error.canRetry);
  }
  revealIfNewest(card);
}

function discard(card) {
  card.progress.stop();
  card.element.remove();
  cards = cards.filter((other) => other !== card);
  byId("hint").hidden = cards.length > 0;
}

function remove(card) {
  const neighbour = card.element.nextElementSibling ?? card.element.previousElementSibling;
  discard(card);
  (neighbour ?? byId("form")).focus({ preventScroll: true });
  announce(`Removed “${card.question}”.`);
}

// The photo and the answers change together, and only once all have arrived, so a failure loses nothing.
async function changePhoto(file) {
  chosenFile = file;
  const signal = photoChange.start(`Opening ${file.name}…`);
  const answered = cards.filter((card) => card.isAnswered);
  // These are held back, so that no answer about the old photo arrives late.
  const unanswered = () => cards.filter((card) => !card.isAnswered);
  for (const card of unanswered()) if (card.progress.isRunning) card.progress.start("Looking…");
  let next, replies;
  try {
    if (!MAYBE_PHOTO.test(file.type)) throw new Error("It is not a photo; choose a JPEG, PNG, WebP or HEIC file.");
    await prepared;
    signal.throwIfAborted();
    next = await backend.open(file, signal);
    replies = answered.length ? await backend.ask(next, answered.map((card) => card.question), signal) : [];
    signal.throwIfAborted();
  } catch (error) {
    if (signal.aborted) return;
    photoChange.fail(`${file.name} was not opened. ${error.message}`, error.canRetry);
    // They may be meant for the new photo, so the old one must not answer them unasked.
    for (const { progress } of unanswered()) {
      if (progress.isRunning) progress.fail(`This was not answered, since ${file.name} was not opened.`, photo !== null);
    }
    return byId("photo-progress").scrollIntoView({ block: "nearest" });
  }
  photoChange.stop();
  photo = next;
  Object.assign(byId("preview"), { src: photo.preview, alt: `Your photo, ${file.name}`, hidden: false });
  byId("placeholder").hidden = true;
  answered.forEach((card, index) => card.show(replies[index]));
  announce([`${file.name} is ready for questions.`, ...replies.map(spoken)].join(" "));
  unanswered().forEach(ask);
  if (cards.length) revealIfNewest(cards[0]);
}

function usePhoto(file) {
  if (!file) return;
  camera.close();
  byId("problem").textContent = "";
  if (!hasTouchKeyboard.matches) input.focus({ preventScroll: true });
  changePhoto(file);
}

if (backend.prepare) prepare();
else setPrepared();

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const question = input.value.trim();
  const hasPhoto = photo || photoChange.isRunning;
  byId("problem").textContent = hasPhoto ? "" : "Choose a photo first.";
  if (!hasPhoto || !question) return;
  input.value = "";
  if (hasTouchKeyboard.matches) input.blur();
  const card = new Card(question, { retry: ask, remove });
  cards.unshift(card);
  cards.slice(MAX_QUESTIONS).forEach(discard);
  byId("replies").prepend(card.element);
  byId("hint").hidden = true;
  ask(card);
  card.reveal();
});

for (const [opener, picker] of [["choose", "file"], ["frame", "file"], ["take", "camera"]]) {
  byId(opener).addEventListener("click", () => byId(picker).click());
}
for (const picker of [byId("file"), byId("camera")]) {
  picker.addEventListener("change", () => {
    usePhoto(picker.files[0]);
    picker.value = ""; // or choosing the same file again would go unnoticed
  });
}

// The whole window takes a drop: a near miss would otherwise leave the page to show the file.
for (const kind of ["dragover", "dragleave", "drop"]) {
  window.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") usePhoto(event.dataTransfer.files[0]);
  });
}

// Office programs copy text along with a picture of it. File managers may copy a photo along with its name.
window.addEventListener("paste", (event) => {
  const [file] = event.clipboardData.files;
  const text = event.clipboardData.getData("text/plain").replace(/\s+/g, " ");
  const isPhoto = file && (!text.trim() || text.trim().endsWith(file.name));
  if (!isPhoto && event.target === input) return;
  event.preventDefault();
  if (isPhoto) return usePhoto(file);
  input.focus();
  input.setRangeText(text.trim(), input.selectionStart, input.selectionEnd, "end");
});
