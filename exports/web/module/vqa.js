// Answers questions about photos on this device, with the vqa-tf model in this folder. vqa.d.ts documents it.
//
//   import { load } from "./vqa.js";
//   const model = await load();
//   const { answer } = await model.ask(photo, "What is this?");

// Calls to the worker, as promises.
class Channel {
  #worker = new Worker(new URL("./worker.js", import.meta.url));
  #waiting = new Map();
  #count = 0;
  #failure = null;

  constructor(onProgress) {
    this.#worker.onmessage = ({ data: { id, progress, result, error } }) => {
      if (progress) return onProgress?.(progress);
      const call = this.#waiting.get(id);
      this.#waiting.delete(id);
      if (error) call?.reject(Object.assign(new Error(error.message), { canRetry: error.canRetry }));
      else call?.resolve(result);
    };
    this.#worker.onerror = () => this.close("The model's program did not start; check the connection.", true);
  }

  call(method, values = [], transfer = []) {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure);
      const id = this.#count++;
      this.#worker.postMessage({ id, method, values }, transfer);
      this.#waiting.set(id, { resolve, reject });
    });
  }

  close(message, canRetry = false) {
    this.#worker.terminate();
    this.#failure = Object.assign(new Error(message), { canRetry });
    for (const { reject } of this.#waiting.values()) reject(this.#failure);
    this.#waiting.clear();
  }
}

class Photo {
  constructor(embeddings) {
    this.embeddings = embeddings;
  }
}

class Model {
  #channel;
  #opened = new WeakMap(); // for files only, since a canvas or a video can change

  constructor(channel, { answers, isStored }) {
    this.#channel = channel;
    this.answers = answers;
    this.isStored = isStored;
  }

  async open(source) {
    if (source instanceof Photo) return source;
    if (source instanceof Blob) {
      if (!this.#opened.has(source)) {
        const photo = this.#channel.call("encode", [source]).then((embeddings) => new Photo(embeddings));
        this.#opened.set(source, photo);
        photo.catch(() => this.#opened.delete(source));
      }
      return this.#opened.get(source);
    }
    let bitmap;
    try {
      bitmap = await createImageBitmap(source);
    } catch (cause) {
      throw new Error("The photo must be a file, or an image, canvas or video that shows something.", { cause });
    }
    return new Photo(await this.#channel.call("encode", [bitmap], [bitmap]));
  }

  async ask(photo, question, { top = 5 } = {}) {
    if (!Number.isInteger(top) || top < 1) throw new Error("top must be a whole number of at least 1.");
    return this.#channel.call("reply", [(await this.open(photo)).embeddings, question, top]);
  }

  async scores(photo, question) {
    return this.#channel.call("scores", [(await this.open(photo)).embeddings, question]);
  }

  selfTest() {
    return this.#channel.call("selfTest");
  }

  close() {
    this.#channel.close("The model has been closed; load it again.");
  }
}

export async function load({ onProgress } = {}) {
  const channel = new Channel(onProgress);
  try {
    return new Model(channel, await channel.call("load"));
  } catch (error) {
    channel.close(error.message);
    throw error;
  }
}
