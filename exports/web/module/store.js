// Downloading an export's files, and keeping them in the browser's cache.
//
// The manifest names each part by its checksum, and is stored last. So the stored manifest always describes one
// whole export, and a download that is cut off keeps its parts without harming the export before it.

const MANIFEST = "manifest.json";
const FORMAT_VERSION = 1;
const MANIFEST_WAIT_MS = 5000; // on a poor connection, before the stored export is used
const STALL_MS = 120_000; // for one part

export const retryable = (message) => Object.assign(new Error(message), { canRetry: true });

// Frees an array's memory now, since a phone may end the tab before the garbage collector runs.
export const release = (bytes) => bytes.buffer.transfer?.(0);

const hex = (buffer) => Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");
const base64 = (hex) => btoa(hex.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16))));

export class Store {
  #folder;
  #cache;
  #isOnline = true;
  #isWhole = true;
  #used = new Set();
  #report = () => {};

  // Calls `work` with the store of the export in `folder`. Tabs take turns, or one could delete what another reads.
  static use(folder, work) {
    const name = `vqa-tf ${folder}`; // service-worker.js uses this name too
    const run = async () => work(await new Store().#open(folder, name));
    // Plain HTTP has no cache and no locks, and a private window may refuse them.
    return Promise.resolve(self.caches?.open(name)).then(
      (cache) => (cache && navigator.locks ? navigator.locks.request(name, run) : run()),
      run,
    );
  }

  async #open(folder, name) {
    this.#folder = folder;
    this.#cache = await self.caches?.open(name).catch(() => undefined);
    const stored = await this.#cache?.match(this.address(MANIFEST));
    try {
      const signal = AbortSignal.timeout(stored ? MANIFEST_WAIT_MS : STALL_MS);
      const response = await fetch(this.address(MANIFEST), { cache: "no-store", signal });
      this.manifest = await response.json();
      if (this.manifest.kind !== "web") throw new Error();
    } catch {
      if (!stored) throw retryable("The model cannot be reached; check the connection.");
      this.manifest = await stored.json();
      this.#isOnline = false;
    }
    if (this.manifest.format_version > FORMAT_VERSION) throw new Error("This site has a newer model; reload the page.");
    return this;
  }

  address(path) {
    return new URL(path, this.#folder).href;
  }

  has(name) {
    return Object.hasOwn(this.manifest.files, name);
  }

  // From now on, reports how much has been read of the files whose names are `isNeeded`.
  track(isNeeded, onProgress) {
    const names = Object.keys(this.manifest.files).filter(isNeeded);
    const total = names.reduce((sum, name) => sum + this.#size(name), 0);
    let loaded = 0;
    this.#report = (bytes) => onProgress({ loaded: (loaded += bytes), total });
    this.#report(0);
  }

  #size(name) {
    return this.manifest.files[name].reduce((sum, part) => sum + part.bytes, 0);
  }

  // Joins a file's parts. They are read one at a time, to hold as little as possible at once.
  async bytes(name) {
    const whole = new Uint8Array(this.#size(name));
    let offset = 0;
    for (const part of this.manifest.files[name]) {
      const address = this.address(`${part.path}?sha256=${part.sha256}`);
      const bytes = (await this.#stored(address, part)) ?? (await this.#download(address, part));
      this.#used.add(address);
      whole.set(bytes, offset);
      release(bytes);
      offset += part.bytes;
      this.#report(part.bytes);
    }
    return whole;
  }

  async json(name) {
    return JSON.parse(new TextDecoder().decode(await this.bytes(name)));
  }

  async #stored(address, { sha256 }) {
    try {
      const buffer = await (await this.#cache.match(address)).arrayBuffer();
      return hex(await crypto.subtle.digest("SHA-256", buffer)) === sha256 ? new Uint8Array(buffer) : null;
    } catch {
      return null; // no cache, no such part, or one that cannot be read
    }
  }

  async #download(address, { sha256 }) {
    let bytes;
    try {
      // `integrity` checks the part even over plain HTTP, where `crypto.subtle` is missing.
      const response = await fetch(address, {
        integrity: `sha256-${base64(sha256)}`,
        cache: this.#cache ? "no-store" : "no-cache",
        signal: AbortSignal.timeout(STALL_MS),
      });
      bytes = new Uint8Array(await response.arrayBuffer());
    } catch {
      throw retryable("The model's download was cut off or damaged; check the connection.");
    }
    await this.#put(address, new Response(bytes));
    return bytes;
  }

  async #put(address, response) {
    this.#used.add(address);
    await this.#cache?.put(address, response).catch(() => (this.#isWhole = false)); // the disk may be full
  }

  // Makes this export the stored one, and deletes any other. Returns true if the browser now holds all of it.
  async commit() {
    if (!this.#cache || !this.#isOnline) return Boolean(this.#cache) && this.#isWhole;
    await Promise.all(this.manifest.page.map((path) => this.#keepPageFile(path).catch(() => (this.#isWhole = false))));
    if (this.#isWhole) await this.#put(this.address(MANIFEST), Response.json(this.manifest));
    if (!this.#isWhole) return false;
    for (const request of await this.#cache.keys()) if (!this.#used.has(request.url)) await this.#cache.delete(request);
    return true;
  }

  // The page's files have no checksums, because their owner may edit or delete them, and some hosts add to them.
  async #keepPageFile(path) {
    const address = this.address(`${path}?export=${this.manifest.digest}`);
    const response = await fetch(address, { cache: "no-cache", signal: AbortSignal.timeout(STALL_MS) });
    if (response.status >= 500) throw new Error(response.statusText);
    // A copy forgets any redirect, which a browser would refuse from a service worker.
    const headers = { "Content-Type": response.headers.get("Content-Type") };
    if (response.ok) await this.#put(address, new Response(await response.blob(), { headers }));
  }
}
