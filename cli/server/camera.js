// The live camera, which shows in the photo's frame. Browsers offer it only over HTTPS or on localhost.

const byId = (id) => document.getElementById(id);

const PROBLEMS = {
  NotAllowedError: "The camera is not allowed for this page; allow it in the browser, or choose a photo.",
  NotFoundError: "This device has no camera; choose a photo.",
};

export class Camera {
  #video = byId("viewfinder");
  #opening = 0; // counts the openings and closings, so that a camera which comes too late is turned off

  // `use` is called with each photo as a File, and `fail` with a sentence for the user.
  constructor({ use, fail }) {
    byId("live").hidden = !navigator.mediaDevices;
    byId("live").addEventListener("click", () => {
      this.#open().catch(({ name }) => {
        this.close();
        fail(PROBLEMS[name] ?? "The camera did not start; close any other program that uses it.");
      });
    });
    byId("shutter").addEventListener("click", async () => use(await this.#shoot()));
    byId("close-camera").addEventListener("click", () => {
      this.close();
      byId("live").focus();
    });
    document.addEventListener("visibilitychange", () => document.hidden && this.close());
  }

  async #open() {
    this.close();
    const opening = this.#opening;
    const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment", width: 1280 } });
    if (opening !== this.#opening) return stream.getTracks().forEach((track) => track.stop());
    this.#video.srcObject = stream;
    await this.#video.play().catch((error) => {
      if (opening === this.#opening) throw error;
    });
    if (opening !== this.#opening) return;
    this.#show(true);
    byId("shutter").focus();
  }

  async #shoot() {
    const canvas = new OffscreenCanvas(this.#video.videoWidth, this.#video.videoHeight);
    canvas.getContext("2d").drawImage(this.#video, 0, 0);
    this.close();
    const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
    return new File([jpeg], "camera.jpg", { type: jpeg.type });
  }

  close() {
    this.#opening++;
    this.#video.srcObject?.getTracks().forEach((track) => track.stop());
    this.#video.srcObject = null;
    this.#show(false);
  }

  #show(isOpen) {
    this.#video.hidden = byId("camera-controls").hidden = !isOpen;
    byId("photo-controls").hidden = isOpen;
  }
}
