// Turning a photo into a backbone's input, value for value as Pillow does. A canvas would resize it differently.

const PRECISION = 22; // the bits after the point in Pillow's weights
const HALF = 1 << (PRECISION - 1);
const STRIP_PIXELS = 1 << 20; // a whole photo could pass a phone's limit on a canvas

// Decodes a file to an upright bitmap in sRGB.
export async function decode(file) {
  try {
    return await createImageBitmap(file);
  } catch {
    throw new Error("This browser cannot read it as a picture; save it as JPEG or PNG.");
  }
}

// Returns a bitmap's RGB values at `size` x `size`, with any transparency on white.
export function pixelsOf(bitmap, { size, centre_square: isCropped }) {
  const side = Math.min(bitmap.width, bitmap.height);
  const [width, height] = isCropped ? [side, side] : [bitmap.width, bitmap.height];
  const [left, top] = [(bitmap.width - width) >> 1, (bitmap.height - height) >> 1];
  const rows = Math.min(height, Math.ceil(STRIP_PIXELS / width));
  const pen = new OffscreenCanvas(width, rows).getContext("2d", { willReadFrequently: true });
  pen.fillStyle = "white";

  function* strips() {
    for (let y = 0; y < height; y += rows) {
      pen.fillRect(0, 0, width, rows);
      pen.drawImage(bitmap, -left, -top - y);
      yield pen.getImageData(0, 0, width, Math.min(rows, height - y)).data;
    }
  }
  return resize(strips(), width, height, size);
}

// Resizes a picture, given as strips of whole RGBA rows, to RGB at `size` x `size`: bilinear, with antialiasing.
export function resize(strips, width, height, size) {
  // Each pass rounds, so their order counts. Pillow takes the height first if it shrinks over twice as much.
  if (height > size && height - size > 2 * (width - size)) {
    const whole = new Uint8Array(width * height * 4);
    let to = 0;
    for (const strip of strips) {
      whole.set(strip, to);
      to += strip.length;
    }
    return resizeRows([resizeColumns(whole, 4, width, height, size)], 3, width, size, size);
  }
  return resizeColumns(resizeRows(strips, 4, width, height, size), 3, size, height, size);
}

function resizeRows(strips, channels, width, height, size) {
  const result = new Uint8Array(height * size * 3);
  const across = filters(width, size);
  let to = 0;
  for (const strip of strips) {
    for (let row = 0; row < strip.length; row += channels * width) {
      for (const { first, weights } of across) to = mix(strip, row + channels * first, channels, weights, result, to);
    }
  }
  return result;
}

function resizeColumns(picture, channels, width, height, size) {
  const result = new Uint8Array(size * width * 3);
  const step = channels * width;
  let to = 0;
  for (const { first, weights } of filters(height, size)) {
    for (let x = 0; x < width; x++) to = mix(picture, first * step + channels * x, step, weights, result, to);
  }
  return result;
}

// Writes one pixel, the weighted sum of those from `from` on that are `step` apart. Returns where the next one goes.
function mix(source, from, step, weights, target, to) {
  let red = HALF;
  let green = HALF;
  let blue = HALF;
  for (let index = 0; index < weights.length; index++, from += step) {
    red += source[from] * weights[index];
    green += source[from + 1] * weights[index];
    blue += source[from + 2] * weights[index];
  }
  target[to] = Math.min(red >> PRECISION, 255);
  target[to + 1] = Math.min(green >> PRECISION, 255);
  target[to + 2] = Math.min(blue >> PRECISION, 255);
  return to + 3;
}

// Returns, for each of `size` new positions, the first of the `length` old ones that it reads, and their weights.
function filters(length, size) {
  const scale = length / size;
  const reach = Math.max(scale, 1);
  return Array.from({ length: size }, (_, position) => {
    const centre = (position + 0.5) * scale;
    const first = Math.max(Math.trunc(centre - reach + 0.5), 0);
    const end = Math.min(Math.trunc(centre + reach + 0.5), length);
    const triangle = (_, index) => Math.max(1 - Math.abs((first + index - centre + 0.5) * (1 / reach)), 0);
    const shares = Array.from({ length: end - first }, triangle);
    const total = shares.reduce((sum, share) => sum + share);
    return { first, weights: Int32Array.from(shares, (share) => 0.5 + (share / total) * 2 ** PRECISION) };
  });
}
