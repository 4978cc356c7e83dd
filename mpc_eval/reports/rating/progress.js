// One rater's answers: in memory, in the browser's storage, and in a ratings file.
// Each item has its own storage entry, so two tabs never overwrite each other's other items.
const study = JSON.parse(document.getElementById("study").textContent);
const CHOICES = ["A", "tie", "B"];
const PREFIX = `mpc-eval/${study.id}/`;

/** Run a function that uses the browser's storage, which can be blocked or full. It gives undefined on failure. */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

function stored(key) {
  return attempt(() => JSON.parse(localStorage.getItem(key)));
}

function storedKeys(prefix) {
  return (attempt(() => Object.keys(localStorage)) ?? []).filter((key) => key.startsWith(prefix));
}

/** A name as it is stored. Names that differ only in case or spacing are the same rater. */
function plainName(name) {
  return encodeURIComponent(tidyName(name).toLowerCase());
}

function tidyName(name) {
  return name.replace(/\p{Surrogate}/gu, "").normalize().trim().replace(/\s+/g, " ");
}

function isRating(value) {
  return study.scale ? typeof value === "number" && value >= study.scale[0] && value <= study.scale[1] : CHOICES.includes(value);
}

/** Whether this is one item's entry, `{time, ratings}`, with valid ratings for this study's criteria. */
function isEntry(entry) {
  const known = ([name, value]) => study.criteria.some((criterion) => criterion.name === name) && isRating(value);
  return Number.isFinite(entry?.time) && entry.ratings instanceof Object && Object.entries(entry.ratings).every(known);
}

function askedOf(item) {
  return study.criteria.filter((criterion) => !item.notAsked?.includes(criterion.name));
}

class Progress {
  static #opened = new Map();

  /** The progress of the rater with this name. It stays in memory, in case the storage does not work. */
  static of(name) {
    if (!Progress.#opened.has(plainName(name))) Progress.#opened.set(plainName(name), new Progress(name));
    return Progress.#opened.get(plainName(name));
  }

  /** All raters who have started this study in this browser. */
  static all() {
    for (const key of storedKeys(`${PREFIX}rater/`)) {
      const name = stored(key)?.name;
      if (typeof name === "string") Progress.of(name);
    }
    return [...Progress.#opened.values()];
  }

  /** Add a ratings file to its rater's progress. It throws an error with a message for the rater. */
  static load(text) {
    const file = attempt(() => JSON.parse(text));
    if (file?.format !== study.format) throw new Error("This is not a ratings file. Choose a file that you saved from this page.");
    if (file.study !== study.id) throw new Error("This file belongs to another study. Open it in the page that it was saved from.");
    if (file.format_version > study.formatVersion) throw new Error("This file was saved from a newer version of the page.");
    const entries = Object.entries(file.items ?? {});
    const named = [file.rater, file.rater_id].every((field) => typeof field === "string" && tidyName(field));
    if (!named || !entries.every(([code, entry]) => code.startsWith(`${study.id}-`) && isEntry(entry))) {
      throw new Error("This file is damaged, so nothing was loaded.");
    }
    const progress = Progress.of(file.rater);
    for (const [code, entry] of entries) {
      if (progress.merge(code, entry)) progress.write(progress.prefix + code, entry);
    }
    progress.remember({ name: tidyName(file.rater), id: file.rater_id, at: undefined });
    return progress;
  }

  constructor(name) {
    this.key = `${PREFIX}rater/${plainName(name)}`;
    this.prefix = `${PREFIX}item/${plainName(name)}/`;
    this.rater = { name: tidyName(name), id: crypto.getRandomValues(new Uint32Array(2)).join("-"), ...stored(this.key) };
    this.entries = new Map();
    this.unstored = new Map();
    this.changedSinceSaved = false;
    for (const key of storedKeys(this.prefix)) this.read(key);
  }

  /** Take over a storage entry if it is this rater's, such as one that another tab has written. */
  read(key) {
    if (key === this.key) this.rater.id = stored(key)?.id ?? this.rater.id;
    const entry = key?.startsWith(this.prefix) && stored(key);
    return isEntry(entry) && this.merge(key.slice(this.prefix.length), entry);
  }

  /** Of two entries for one item, the later one is kept. */
  merge(code, entry) {
    const isLater = entry.time > (this.entries.get(code)?.time ?? -Infinity);
    if (isLater) this.entries.set(code, entry);
    return isLater;
  }

  /** Entries that could not be stored are tried again with each later one. */
  write(key, value) {
    this.unstored.set(key, value);
    attempt(() => {
      for (const [pending, content] of this.unstored) {
        localStorage.setItem(pending, JSON.stringify(content));
        this.unstored.delete(pending);
      }
    });
  }

  remember(fields) {
    this.write(this.key, Object.assign(this.rater, fields));
  }

  rating(item, criterion) {
    const ratings = this.entries.get(item.code)?.ratings ?? {};
    return Object.hasOwn(ratings, criterion.name) ? ratings[criterion.name] : undefined;
  }

  /** Set one rating, or clear it with `undefined`. */
  rate(item, criterion, value) {
    this.read(this.prefix + item.code);
    const before = this.entries.get(item.code);
    const ratings = { ...before?.ratings, [criterion.name]: value };
    if (value === undefined) delete ratings[criterion.name];
    // The clock of another device may be ahead of this one.
    const entry = { time: Math.max(Date.now(), (before?.time ?? 0) + 1), ratings };
    this.entries.set(item.code, entry);
    this.write(this.prefix + item.code, entry);
    this.changedSinceSaved = true;
  }

  isRated(item) {
    return this.entries.has(item.code) && askedOf(item).every((criterion) => this.rating(item, criterion) !== undefined);
  }

  get rated() {
    return study.items.filter((item) => this.isRated(item)).length;
  }

  /** The text of the ratings file. evaluation/ratings/saved.py reads it. */
  file() {
    for (const key of storedKeys(this.prefix)) this.read(key);
    const items = Object.fromEntries([...this.entries].sort(([one], [other]) => (one < other ? -1 : 1)));
    const { name, id } = this.rater;
    return JSON.stringify({ format: study.format, format_version: study.formatVersion, study: study.id, rater: name, rater_id: id, items }, null, 1);
  }
}
