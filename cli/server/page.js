// Questions and answers reach the page only through textContent, so markup in them stays text.

const MOST_QUESTIONS = 20; // kept on the page, and asked again of a new photo

const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const percent = (score) => (score === null ? "no score" : `${Math.round(score * 100)}%`);

let photo = null;
let asked = []; // the newest first
let turn = Promise.resolve();

// One task at a time, so that answers never arrive out of order or land beside another photo.
function inTurn(task) {
  turn = turn.then(async () => {
    byId("problem").textContent = "";
    document.body.classList.add("waiting");
    try {
      await task();
    } catch (error) {
      byId("status").textContent = "";
      byId("problem").textContent = error.message;
    }
    document.body.classList.remove("waiting");
  });
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read; choose it again.`));
    reader.readAsDataURL(file);
  });
}

async function fetchReplies(questions) {
  byId("status").textContent = "Looking…";
  const body = JSON.stringify({ photo: { b64: photo }, questions });
  let response, content;
  try {
    response = await fetch("ask", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    content = await response.json();
  } catch {
    throw new Error("The server does not answer; check that vqa-tf serve is still running.");
  }
  // The server numbers the questions of a request, which means nothing to someone who typed one.
  if (!response.ok) throw new Error(content.error.replace(/^Question 1: t/, "T"));
  byId("status").textContent = content.map(spoken).join(" ");
  return content;
}

function unknownWords(reply) {
  return reply.unknown_words.length ? `Words that the model does not know: ${reply.unknown_words.join(", ")}.` : "";
}

function spoken(reply) {
  return `${reply.question} ${reply.answer}, ${percent(reply.score)}. ${unknownWords(reply)}`;
}

function card(reply) {
  const article = fromTemplate("reply");
  article.querySelector("h3").textContent = reply.question;
  article.querySelector(".answer").textContent = reply.answer;
  article.querySelector(".unknown").textContent = unknownWords(reply);
  for (const { answer, score } of reply.top) {
    const row = fromTemplate("candidate");
    row.querySelector(".name").textContent = answer;
    row.querySelector(".bar").style.width = `${score * 100}%`;
    row.querySelector(".score").textContent = percent(score);
    article.querySelector("ol").append(row);
  }
  if (reply.attention) showAttention(article.querySelector("figure"), reply.attention);
  return article;
}

function brightestPlace(regions) {
  const cells = regions.flat();
  const index = cells.indexOf(Math.max(...cells));
  const third = (position) => Math.floor((3 * (position + 0.5)) / regions.length);
  const row = ["top", "middle", "bottom"][third(Math.floor(index / regions.length))];
  const column = ["left", "centre", "right"][third(index % regions.length)];
  return `${row} ${column}`.replace("middle ", "");
}

function showAttention(figure, { picture, regions, words }) {
  const [heaviest, most] = words.reduce((best, next) => (next[1] > best[1] ? next : best));
  for (const [word, weight] of words) {
    const mark = document.createElement("span");
    mark.textContent = word;
    mark.title = percent(weight);
    mark.style.setProperty("--weight", weight / (most || 1));
    figure.querySelector(".weighed").append(mark, " ");
  }
  figure.querySelector("img").src = picture;
  figure.querySelector("img").alt = "The photo, lit where the model looked";
  figure.querySelector(".key").textContent =
    `It looked most at the ${brightestPlace(regions)}, and weighed “${heaviest}” most.`;
  figure.hidden = false;
}

async function ask(question) {
  if (photo === null) throw new Error("Choose a photo first.");
  const [reply] = await fetchReplies([question]);
  asked = [question, ...asked].slice(0, MOST_QUESTIONS);
  byId("replies").prepend(card(reply));
  byId("replies").children[MOST_QUESTIONS]?.remove();
  byId("hint").hidden = true;
  if (byId("question").value === question) byId("question").value = "";
}

async function showPreview(file) {
  const preview = byId("preview");
  URL.revokeObjectURL(preview.src);
  preview.src = URL.createObjectURL(file);
  preview.alt = `Your photo, ${file.name}`;
  // The server reads more formats than most browsers do, HEIC among them.
  const shown = await preview.decode().then(() => true, () => false);
  preview.hidden = !shown;
  byId("placeholder").hidden = shown;
  byId("placeholder").textContent = `This browser cannot show ${file.name}, but you can try a question.`;
}

function usePhoto(file) {
  if (!file) return;
  byId("question").focus();
  inTurn(async () => {
    photo = await base64(file);
    byId("replies").replaceChildren();
    await showPreview(file);
    byId("status").textContent = `${file.name} is ready for questions.`;
    if (asked.length) byId("replies").append(...(await fetchReplies(asked)).map(card));
  });
}

let pending = null; // so that a second press of Enter does not ask twice
byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const question = byId("question").value;
  if (question === pending) return;
  pending = question;
  inTurn(() => ask(question).finally(() => (pending = null)));
});

for (const [opener, input] of [["choose", "file"], ["frame", "file"], ["take", "camera"]]) {
  byId(opener).addEventListener("click", () => byId(input).click());
}
for (const input of [byId("file"), byId("camera")]) {
  input.addEventListener("change", () => {
    usePhoto(input.files[0]);
    input.value = ""; // or choosing the same file again would go unnoticed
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
window.addEventListener("paste", (event) => usePhoto(event.clipboardData.files[0]));
