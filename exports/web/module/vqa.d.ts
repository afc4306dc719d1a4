/** A photo's file, or anything else that a browser can draw, such as an image, a canvas or a video's current frame. */
export type PhotoSource = ImageBitmapSource;

declare const opened: unique symbol;

/** A photo that the model has looked at. Questions about it are quick. */
export interface Photo {
  readonly [opened]: true;
}

export interface Candidate {
  answer: string;
  /** From 0 to 1. */
  score: number;
}

/** The reply to a question, with the fields of `vqa-tf ask --json`. */
export interface Reply {
  question: string;
  /** The best answer, or "not sure" if the question cannot be read. */
  answer: string;
  /** The best answer's score, or null if the question cannot be read. */
  score: number | null;
  /** The best answers, best first. */
  top: Candidate[];
  /** The words of the question that the model does not know. */
  unknown_words: string[];
  /** What was changed in reading the question, or why it could not be read. */
  note: string | null;
}

/** The bytes read so far, from the network or from the browser's store, and the bytes in all. */
export interface Progress {
  loaded: number;
  total: number;
}

export interface SelfTest {
  cases: number;
  /** The median time to look at a photo, in milliseconds. */
  photoMs: number;
  /** The median time to answer a question about it. */
  answerMs: number;
}

/** What every call rejects with. Its message is a sentence for the user. */
export interface ModelError extends Error {
  /** True if the same call may work later, as after a download that was cut off. */
  canRetry?: boolean;
}

export interface Model {
  /** Every answer that the model can give, in the order of `scores`. */
  readonly answers: readonly string[];
  /** True if the browser holds the whole export, so that the next `load` downloads no model. */
  readonly isStored: boolean;
  /** Answers a question. A file is looked at only once, however often it is asked about. `top` is 5 by default. */
  ask(photo: PhotoSource | Photo, question: string, options?: { top?: number }): Promise<Reply>;
  /** Looks at a photo now, which is the slow part, for questions later. */
  open(photo: PhotoSource | Photo): Promise<Photo>;
  /** Returns the score of each of `answers`, from the question's first words and with no synonyms merged. */
  scores(photo: PhotoSource | Photo, question: string): Promise<Float32Array>;
  /** Checks this device against the export's test cases, and rejects if it answers differently. */
  selfTest(): Promise<SelfTest>;
  /** Stops the worker and frees its memory. */
  close(): void;
}

/** Loads the model in this module's folder into a worker. */
export function load(options?: { onProgress?: (progress: Progress) => void }): Promise<Model>;
