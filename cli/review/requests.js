// Talking to the server, and keeping the next photos ready.

const KEPT_PHOTOS = 12;

const photos = new Map(); // by path, the least recently wanted first
let token = "";

export function useToken(value) {
  token = value;
}

async function send(address, options = {}) {
  let response;
  try {
    response = await fetch(address, { ...options, headers: { "Review-Token": token } });
  } catch {
    throw new Error("The server does not answer, so nothing can be saved; run vqa-tf review again.");
  }
  if (!response.ok) throw Object.assign(new Error((await response.json()).error), { status: response.status });
  return response;
}

export const get = async (address) => (await send(address)).json();
export const post = async (address, body) =>
  (await send(address, { method: "POST", body: JSON.stringify(body) })).json();

async function load(row) {
  const image = new Image();
  image.alt = `The photo ${row.image}`;
  image.src = URL.createObjectURL(await (await send(`photos/${row.id}`)).blob());
  await image.decode().catch(() => {}); // decoding early only saves time
  return image;
}

/** Returns { ready, element }. The element, a photo or the reason why there is none, is set once it is ready. */
export function photoOf(row) {
  let photo = photos.get(row.image);
  if (!photo) {
    photo = {};
    photo.ready = load(row)
      .catch((error) => {
        photos.delete(row.image); // it may be there next time
        return Object.assign(document.createElement("p"), { textContent: `No photo: ${error.message}` });
      })
      .then((element) => (photo.element = element));
  }
  photos.delete(row.image);
  photos.set(row.image, photo);
  if (photos.size > KEPT_PHOTOS) {
    const [path, oldest] = photos.entries().next().value;
    photos.delete(path);
    oldest.ready.then((element) => URL.revokeObjectURL(element.src));
  }
  return photo;
}
