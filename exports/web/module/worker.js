// The worker, which takes one call at a time. It is a classic script, because LiteRT.js needs `importScripts`.

let engine;
let queue = Promise.resolve();

async function load() {
  const { Engine } = await import("./engine.js").catch(() => {
    throw Object.assign(new Error("The model's program did not load; check the connection."), { canRetry: true });
  });
  engine = await Engine.load(new URL("./", location.href), (progress) => postMessage({ progress }));
  return { answers: engine.answers, isStored: engine.isStored };
}

onmessage = ({ data: { id, method, values } }) => {
  queue = queue.then(async () => {
    try {
      postMessage({ id, result: await (method === "load" ? load() : engine[method](...values)) });
    } catch (error) {
      postMessage({ id, error: { message: String(error?.message ?? error), canRetry: error?.canRetry === true } });
    }
  });
};
