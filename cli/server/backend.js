// All that the page asks of the server. Another back end needs only the same two methods. One that must
// first load a model also has `prepare`.
//
// Each takes an AbortSignal. It rejects with an Error whose message is a sentence for the user,
// and whose `canRetry` is true if the same call may work later.

const MAX_PHOTO_MB = 74; // in base64, and with its questions, this fits the server's limit
const SECONDS_PER_EXTRA_QUESTION = 5;
const MAX_TIMEOUT_SECONDS = 240;
let timeoutSeconds = 30;

const retryable = (message) => Object.assign(new Error(message), { canRetry: true });

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1));
    reader.onerror = () => reject(new Error("The photo cannot be read; choose it again."));
    reader.readAsDataURL(file);
  });
}

async function post(path, content, signal, extraSeconds = 0) {
  const seconds = timeoutSeconds;
  const timeout = AbortSignal.timeout(1000 * (seconds + extraSeconds));
  let response, reply;
  try {
    response = await fetch(path, {
      method: "POST",
      // The second header shows the server that this is its own page, whatever a proxy does to Host.
      headers: { "Content-Type": "application/json", "Vqa-Tf-Page": "1" },
      body: JSON.stringify(content),
      signal: AbortSignal.any([signal, timeout]),
    });
    reply = await response.json();
  } catch {
    if (timeout.aborted) {
      timeoutSeconds = Math.min(2 * seconds, MAX_TIMEOUT_SECONDS); // or a slow model could never answer
      throw retryable(`The server gave no answer in ${seconds + extraSeconds} seconds; it may be busy or paused.`);
    }
    // A reply that is not JSON comes from a proxy.
    if (response?.status === 413) throw new Error("The photo is too large for this site; choose a smaller one.");
    throw retryable("The server does not answer; check that vqa-tf serve is still running.");
  }
  if (response.ok) return reply;
  // The server numbers the questions of a request, which means nothing to someone who typed one.
  const message = String(reply.error ?? `The server replied ${response.status}.`).replace(/^Question 1: t/, "T");
  throw [400, 413].includes(response.status) ? new Error(message) : retryable(message);
}

export const backend = {
  // Checks a File, and returns a photo for `ask`. Its `preview` is a URL that any browser can show.
  async open(file, signal) {
    if (file.size > MAX_PHOTO_MB * 1e6) throw new Error(`The photo is over ${MAX_PHOTO_MB} MB; choose a smaller one.`);
    const b64 = await base64(file); // the file's own bytes, since a canvas would drop its colour profile
    const { picture } = await post("preview", { photo: { b64 } }, signal);
    return { b64, preview: picture };
  },

  // Returns a reply to each question, in the form of `vqa-tf ask --json`.
  ask({ b64 }, questions, signal) {
    return post("ask", { photo: { b64 }, questions }, signal, SECONDS_PER_EXTRA_QUESTION * (questions.length - 1));
  },
};
