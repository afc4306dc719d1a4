// LiteRT.js on one thread of the CPU. More threads need special headers from the host, and more memory.

import { release, retryable } from "./store.js";

// Starts LiteRT.js. Returns a function that turns a model's file into a function from named arrays to named arrays.
export async function startRuntime(store, onProgress) {
  const { folder, builds } = store.manifest.litert_js;
  const address = (name) => store.address(`${folder}/${name}`);
  const unreachable = (error) => {
    throw retryable(`The model's runtime did not start (${error.message}); check the connection.`);
  };
  const liteRt = await import(address("core.js")).catch(unreachable);
  const [build, other] = (await liteRt.supportsFeature("relaxedSimd")) ? builds : builds.toReversed();
  store.track((name) => name !== `${other}.wasm`, onProgress);

  const wasmBinary = await store.bytes(`${build}.wasm`);
  self.Module = { wasmBinary, printErr: console.debug };
  Object.defineProperty(navigator, "gpu", { value: undefined }); // or LiteRT.js opens a GPU that it never uses
  const { liteRtWasm } = await liteRt.loadLiteRt(address(`${build}.js`)).catch(unreachable);
  release(wasmBinary);
  const { loadModel } = liteRtWasm;

  return async (name) => {
    const bytes = await store.bytes(name);
    // LiteRT.js has its own copy by this call, and packs a second one next, so ours goes now and not afterwards.
    liteRtWasm.loadModel = (...values) => {
      release(bytes);
      return loadModel(...values);
    };
    const model = await liteRt.loadAndCompile(bytes, { accelerator: "wasm" }).catch((error) => {
      throw new Error(`This browser cannot run the model (${error.message}); it may have too little memory.`);
    });
    return (arrays) => run(liteRt, model, arrays);
  };
}

async function run({ Tensor }, model, arrays) {
  const inputs = {};
  let outputs = {};
  try {
    for (const { name, shape } of model.getInputDetails()) inputs[name] = new Tensor(arrays[name], shape);
    outputs = await model.run(inputs);
    return Object.fromEntries(Object.entries(outputs).map(([name, tensor]) => [name, tensor.toTypedArray()]));
  } finally {
    for (const tensor of [...Object.values(inputs), ...Object.values(outputs)]) tensor.delete();
  }
}
