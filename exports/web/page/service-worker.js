// Opens the page offline, from the files that store.js has kept. While the site answers, its own files come first.

const folder = registration.scope;
const WAIT_MS = 4000;
const OWN_FILE = /^(litert-[^/]+\/)?[\w-]+\.(html|css|js)$/;
let isUnreachable = false; // since the page was last opened, so that a poor connection costs only one wait

async function stored(path) {
  const cache = await caches.open(`vqa-tf ${folder}`);
  const manifest = await (await cache.match(`${folder}manifest.json`))?.json();
  return manifest && cache.match(`${folder}${path}?export=${manifest.digest}`);
}

async function respond(request, path) {
  const copy = await stored(path).catch(() => undefined);
  // Without "no-cache", a host's headers could keep an earlier export's scripts alive.
  const fromSite = (signal) => fetch(new Request(request, { cache: "no-cache", signal }));
  if (!copy) return fromSite();
  if (request.mode === "navigate") isUnreachable = false;
  if (isUnreachable) return copy;
  const wait = new AbortController();
  const timer = setTimeout(() => wait.abort(), WAIT_MS);
  const response = await fromSite(wait.signal).catch(() => null);
  clearTimeout(timer);
  isUnreachable = !response || response.status >= 500;
  return isUnreachable ? copy : response;
}

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const { request } = event;
  const { origin, pathname, searchParams } = new URL(request.url);
  const address = origin + pathname;
  // store.js must get the site's own file, or none.
  if (request.method !== "GET" || !address.startsWith(folder) || searchParams.has("export")) return;
  const path = address.slice(folder.length) || "index.html";
  if (OWN_FILE.test(path)) event.respondWith(respond(request, path));
});
