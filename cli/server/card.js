// A question's card. Questions and answers reach it only through textContent, so markup in them stays text.

import { Progress } from "./progress.js";

const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const percent = (score) => (score === null ? "no score" : `${Math.round(score * 100)}%`);
const answerOf = (reply) => reply.answer || "(no answer)";

function unknownWords(reply) {
  return reply.unknown_words.length ? `Words that the model does not know: ${reply.unknown_words.join(", ")}.` : "";
}

// Returns a reply as a screen reader should say it.
export function spoken(reply) {
  return `${reply.question} ${answerOf(reply)}, ${percent(reply.score)}. ${reply.note ?? ""} ${unknownWords(reply)}`;
}

function candidateRow({ answer, score }) {
  const row = fromTemplate("candidate");
  row.querySelector(".name").textContent = answer;
  row.querySelector(".bar").style.width = `${score * 100}%`;
  row.querySelector(".score").textContent = percent(score);
  return row;
}

function attentionFigure({ picture, caption, words }) {
  const figure = fromTemplate("attention");
  const [heaviest, most] = words.reduce((best, next) => (next[1] > best[1] ? next : best));
  for (const [word, weight] of words) {
    const mark = document.createElement("span");
    mark.textContent = word;
    mark.title = percent(weight);
    mark.style.setProperty("--weight", weight / (most || 1));
    figure.querySelector(".weighed").append(mark, " ");
  }
  figure.querySelector("img").src = picture;
  figure.querySelector(".key").textContent = `${caption} It weighed “${heaviest}” most.`;
  return figure;
}

export class Card {
  element = fromTemplate("card");
  isAnswered = false;

  // `retry` and `remove` are called with the card when the user presses those buttons.
  constructor(question, { retry, remove }) {
    this.question = question;
    this.progress = new Progress(this.#part(".progress"), () => retry(this));
    this.#part("h3").textContent = question;
    this.#part(".remove").ariaLabel = `Remove “${question}”`;
    this.#part(".remove").addEventListener("click", () => remove(this));
  }

  #part(selector) {
    return this.element.querySelector(selector);
  }

  show(reply) {
    this.progress.stop();
    this.isAnswered = true;
    this.#part(".answer").textContent = answerOf(reply);
    this.#part(".note").textContent = reply.note ?? "";
    this.#part(".unknown").textContent = unknownWords(reply);
    const candidates = reply.top.filter(({ score }) => percent(score) !== "0%");
    this.#part("ol").replaceChildren(...candidates.map(candidateRow));
    this.#part("figure")?.remove();
    if (reply.attention) this.element.append(attentionFigure(reply.attention));
  }

  // Scrolls no further than it takes to show the question and its answer.
  reveal() {
    this.#part(".summary").scrollIntoView({ block: "nearest" });
  }
}
