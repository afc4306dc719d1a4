// Reading a question by the manifest's rules: splitting it into words, and cutting a long one to the part that asks.

const MAX_CHARACTERS = 2000;
const UNKNOWN = 1;

const AUXILIARIES = "is are was were do does did can could has have will would".split(" ");
const OPENERS = new Set([
  ..."what whats which where who whose why when how tell name count describe identify".split(" "),
  ...AUXILIARIES,
]);
const SENTENCE_BREAK = /(?<=[.?!])\s+|(?<=[\u3002\uff01\uff1f])|\n/;
const CLAUSE_START = /[,;:\u2013\u2014]\s*(?:(?:and|but|so)\s+)?|\s-\s/gi;
const INNER_QUESTION = new RegExp(
  String.raw`\b(?:what|which|where|why|how|(?:${AUXILIARIES.join("|")})\s+(?:there|this|that|it|these|those|you))\b`,
  "gi",
);
const PLEASANTRY = new RegExp(
  String.raw`^\W*(hi|hello|hey)?\W*(how are you|(can|could|would) (you|someone|anyone) (please )?help|any ideas?|` +
    String.raw`thanks?)\b(?!.*\b(what|which|where|who|how|if|whether)\b)`,
  "i",
);

// Returns a function that splits a text into lower-case words in NFC form. The ranges include both their ends.
export function tokenizer({ separators, singles }) {
  const character = (point) => `\\u{${point.toString(16)}}`;
  const set = (ranges) => ranges.map((range) => range.map(character).join("-")).join("");
  const word = new RegExp(`[^${set(separators)}${set(singles)}]+|[${set(singles)}]`, "gu");
  return (text) => text.normalize("NFC").toLowerCase().match(word) ?? [];
}

export function checkQuestion(question, { split }) {
  if (typeof question !== "string") throw new Error("The question must be a string.");
  if ([...question].length > MAX_CHARACTERS) {
    throw new Error(`The question is longer than ${MAX_CHARACTERS} characters; shorten it.`);
  }
  if (!split(question).length) throw new Error("The question has no words; write one.");
}

// Returns a text's last sentence that asks, or the clause of it that does. The result may still be too long.
export function askingPart(text, split, maxWords) {
  const fits = (part) => split(part).length <= maxWords;
  if (fits(text)) return text;
  const opensQuestion = (part) => OPENERS.has(split(part)[0]);
  const howSurelyItAsks = (sentence) => {
    const isMarked = /[?\uff1f]["')! ]*$/.test(sentence);
    const isOpened = opensQuestion(sentence) || (isMarked && sentence.search(INNER_QUESTION) >= 0);
    return 4 * !PLEASANTRY.test(sentence) + 2 * isMarked + isOpened;
  };
  const sentence = text
    .split(SENTENCE_BREAK)
    .filter((part) => split(part).length)
    .map((part) => part.trim())
    .reduce((best, next) => (howSurelyItAsks(next) >= howSurelyItAsks(best) ? next : best));
  if (fits(sentence)) return sentence;
  const lastFirst = (pattern) => [...sentence.matchAll(pattern)].reverse();
  const clauses = lastFirst(CLAUSE_START).map((match) => sentence.slice(match.index + match[0].length));
  // In a sentence that opens as a question, "what" may only start a relative clause.
  const inner = opensQuestion(sentence) ? [] : lastFirst(INNER_QUESTION).map((match) => sentence.slice(match.index));
  return [...clauses.filter(opensQuestion), ...inner].find((end) => fits(end) && split(end).length > 2) ?? sentence;
}

export class Vocabulary {
  #ids;
  #maxWords;

  constructor(words, manifest) {
    this.#ids = new Map(words.map((word, id) => [word, id]));
    this.#maxWords = manifest.max_words;
    this.split = tokenizer(manifest.tokenizer);
  }

  // Returns a text's word ids, cut or padded on the right.
  encode(text) {
    const tokens = new Int32Array(this.#maxWords);
    tokens.set(this.split(text).slice(0, this.#maxWords).map((word) => this.#ids.get(word) ?? UNKNOWN));
    return tokens;
  }

  // Returns the text to answer, its unknown words, and a note on any change or on why there can be no answer.
  read(question) {
    const text = askingPart(question, this.split, this.#maxWords);
    const words = this.split(text);
    const strange = words.filter((word) => !this.#ids.has(word));
    const reading = (note, isDeclined) => ({ text, unknown: [...new Set(strange)], note, isDeclined });
    if (words.length > this.#maxWords) {
      return reading(`the model reads ${this.#maxWords} words at most; shorten the question`, true);
    }
    if (2 * strange.length > words.length) return reading("the model knows too few of these words; use others", true);
    return reading(text === question ? null : `the text is long, so only '${text}' was read`, false);
  }
}
