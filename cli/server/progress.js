// The state of one job, such as a question or a change of photo: under way, failed or done.

export class Progress {
  #parts;
  #controller = null;
  #timer;

  // Fills `element` from the template. `retry` is called when the user asks to try again.
  constructor(element, retry) {
    element.append(document.getElementById("progress").content.cloneNode(true));
    const part = (name) => element.querySelector(`.${name}`);
    this.#parts = { working: part("working"), label: part("label"), problem: part("problem"), retry: part("retry") };
    this.#parts.retry.addEventListener("click", () => {
      element.closest("[tabindex]").focus({ preventScroll: true }); // the button is about to vanish
      retry();
    });
  }

  get isRunning() {
    return this.#controller !== null;
  }

  // Shows a bar and counts the seconds. Returns a signal that aborts when the job is stopped or started again.
  start(label) {
    this.stop();
    const started = performance.now();
    this.#parts.label.textContent = label;
    this.#parts.working.hidden = false;
    this.#timer = setInterval(() => {
      this.#parts.label.textContent = `${label} ${Math.round((performance.now() - started) / 1000)} s`;
    }, 1000);
    this.#controller = new AbortController();
    return this.#controller.signal;
  }

  // Makes the bar show how much of the job is done, from 0 to 1, with a new label in place of the seconds.
  advance(share, label) {
    clearInterval(this.#timer);
    this.#parts.label.textContent = label;
    this.#parts.working.querySelector("progress").value = share;
  }

  stop() {
    this.#controller?.abort();
    this.#controller = null;
    clearInterval(this.#timer);
    this.#parts.working.hidden = this.#parts.retry.hidden = true;
    this.#parts.problem.textContent = "";
  }

  fail(message, canRetry) {
    this.stop();
    this.#parts.problem.textContent = message;
    this.#parts.retry.hidden = !canRetry;
  }
}
