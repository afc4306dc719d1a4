// The model as the worker runs it: a photo becomes embeddings, and those and a question become scores.

import { decode, pixelsOf } from "./pixels.js";
import { Vocabulary, checkQuestion } from "./questions.js";
import { startRuntime } from "./runtime.js";
import { Store } from "./store.js";

const PHOTO_MODEL = "photo.tflite";
const ANSWER_MODEL = "answer.tflite";
const TEST_CASES = "test_cases/cases.json";
const TOLERANCE = 0.15; // processors round int8 products differently, which has moved a score by 0.12

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export class Engine {
  #manifest;
  #vocabulary;
  #synonyms;
  #photoModel;
  #answerModel;
  #cases;

  static load(folder, onProgress) {
    return Store.use(folder, async (store) => {
      const engine = new Engine();
      await engine.#read(store, onProgress);
      engine.isStored = await store.commit();
      return engine;
    });
  }

  async #read(store, onProgress) {
    this.#manifest = store.manifest;
    const compile = await startRuntime(store, onProgress);
    // The larger model goes first, while memory is emptiest.
    if (store.has(PHOTO_MODEL)) this.#photoModel = await compile(PHOTO_MODEL);
    this.#answerModel = await compile(ANSWER_MODEL);
    this.#vocabulary = new Vocabulary(await store.json("vocabulary.json"), this.#manifest);
    this.answers = await store.json("answers.json");
    const columns = new Map(this.answers.map((answer, column) => [answer, column]));
    const groups = store.has("synonyms.json") ? await store.json("synonyms.json") : [];
    this.#synonyms = groups.map((group) => group.map((answer) => columns.get(answer)));
    this.#cases = await store.json(TEST_CASES);
    for (const testCase of this.#cases) testCase.photo = new Blob([await store.bytes(testCase.image)]);
  }

  async encode(photo) {
    const bitmap = photo instanceof Blob ? await decode(photo) : photo;
    const inputs = {};
    try {
      for (const [name, rule] of Object.entries(this.#manifest.pixels)) inputs[name] = pixelsOf(bitmap, rule);
    } finally {
      bitmap.close();
    }
    return this.#photoModel ? this.#photoModel(inputs) : {};
  }

  async scores(embeddings, question) {
    checkQuestion(question, this.#vocabulary);
    return (await this.#answerModel({ ...embeddings, tokens: this.#vocabulary.encode(question) })).scores;
  }

  async reply(embeddings, question, count) {
    checkQuestion(question, this.#vocabulary);
    const { text, note, unknown, isDeclined } = this.#vocabulary.read(question);
    const top = isDeclined ? [] : this.#ranked(await this.scores(embeddings, text), count);
    return { question, ...(top[0] ?? { answer: "not sure", score: null }), top, unknown_words: unknown, note };
  }

  // The best answer of each group of synonyms gets the group's total.
  #ranked(scores, count) {
    for (const group of this.#synonyms) {
      const best = group.reduce((best, column) => (scores[column] > scores[best] ? column : best));
      const total = group.reduce((sum, column) => sum + scores[column], 0);
      for (const column of group) scores[column] = column === best ? Math.min(total, 1) : 0;
    }
    const columns = [...scores.keys()].sort((a, b) => scores[b] - scores[a]).slice(0, count);
    return columns.map((column) => ({ answer: this.answers[column], score: scores[column] }));
  }

  async selfTest() {
    const photoTimes = [];
    const answerTimes = [];
    for (const [index, { photo, question, tokens, answer, score }] of this.#cases.entries()) {
      const failure = (problem) => new Error(`The self-test failed: case ${index + 1} ${problem}.`);
      if (String(this.#vocabulary.encode(question)) !== String(tokens)) throw failure("is split into other words");
      const started = performance.now();
      const embeddings = await this.encode(photo);
      const encoded = performance.now();
      const scores = await this.scores(embeddings, question);
      photoTimes.push(encoded - started);
      answerTimes.push(performance.now() - encoded);
      const best = scores.reduce((best, value, column) => (value > scores[best] ? column : best), 0);
      const ours = scores[this.answers.indexOf(answer)];
      if (!(Math.abs(ours - score) <= TOLERANCE && scores[best] - ours <= TOLERANCE)) {
        const found = `'${this.answers[best]}' (${scores[best].toFixed(3)})`;
        throw failure(`should be '${answer}' (${score.toFixed(3)}), but is ${found}`);
      }
    }
    return { cases: this.#cases.length, photoMs: median(photoTimes), answerMs: median(answerTimes) };
  }
}
