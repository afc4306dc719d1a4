// The page's back end in a web export: the model on this device. It has the methods of `vqa-tf serve`'s.

import { load } from "./vqa.js";

let model;

export const backend = {
  // Loads the model, before any other call. Returns a sentence about it for the page's header.
  async prepare(onProgress) {
    const canOpenOffline = navigator.serviceWorker?.register("service-worker.js").then(
      () => navigator.serviceWorker.ready,
      () => false,
    );
    model = await load({ onProgress });
    return model.isStored && (await canOpenOffline) ? "It now works offline too." : "";
  },

  async open(file) {
    return { opened: await model.open(file), preview: URL.createObjectURL(file) };
  },

  ask({ opened }, questions) {
    return Promise.all(questions.map((question) => model.ask(opened, question)));
  },
};
