// `URL` and `URLSearchParams`. The host does the parsing.

import { ask } from "native";

const text = (value) => String(value).toWellFormed();
const parseQuery = (query) => JSON.parse(ask("parseQuery", 0, query.replace(/^\?/, "")));

/** Ties parameters to a URL: `bind(params, query, onChange)`. */
let bind;

class URLSearchParams {
  #pairs;
  #onChange;

  static {
    bind = (params, query, onChange) => {
      params.#pairs = parseQuery(query);
      params.#onChange = onChange;
    };
  }

  constructor(init = "") {
    if (Object(init) !== init) {
      this.#pairs = parseQuery(text(init));
      return;
    }
    this.#pairs = Array.from(init[Symbol.iterator] ? init : Object.entries(init), (entry) => {
      const pair = Array.from(entry, text);
      if (pair.length !== 2) throw new TypeError("each query parameter must be a [name, value] pair");
      return pair;
    });
  }

  #matches(name, value) {
    const wanted = text(name);
    return (pair) => pair[0] === wanted && (value === undefined || pair[1] === text(value));
  }

  #replace(pairs) {
    this.#pairs = pairs;
    this.#onChange?.();
  }

  get size() {
    return this.#pairs.length;
  }

  append(name, value) {
    this.#pairs.push([text(name), text(value)]);
    this.#onChange?.();
  }

  delete(name, value) {
    const matches = this.#matches(name, value);
    this.#replace(this.#pairs.filter((pair) => !matches(pair)));
  }

  get(name) {
    return this.#pairs.find(this.#matches(name))?.[1] ?? null;
  }

  getAll(name) {
    return this.#pairs.filter(this.#matches(name)).map((pair) => pair[1]);
  }

  has(name, value) {
    return this.#pairs.some(this.#matches(name, value));
  }

  set(name, value) {
    const matches = this.#matches(name);
    const first = this.#pairs.find(matches);
    if (!first) return this.append(name, value);
    first[1] = text(value);
    this.#replace(this.#pairs.filter((pair) => pair === first || !matches(pair)));
  }

  sort() {
    this.#replace(this.#pairs.toSorted(([a], [b]) => (a > b) - (a < b)));
  }

  *entries() {
    for (let i = 0; i < this.#pairs.length; i++) yield [...this.#pairs[i]];
  }

  *keys() {
    for (const [name] of this) yield name;
  }

  *values() {
    for (const [, value] of this) yield value;
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  forEach(callback, self) {
    for (const [name, value] of this) callback.call(self, value, name, this);
  }

  toString() {
    return ask("writeQuery", 0, this.#pairs);
  }
}

function parseUrl(url, base) {
  const parts = ask("parseUrl", base === undefined ? 0 : 1, text(base ?? ""), text(url));
  return parts && JSON.parse(parts);
}

class URL {
  #parts;
  #params;

  static {
    const names = "protocol username password host hostname port pathname search hash";
    for (const name of names.split(" ")) {
      Object.defineProperty(this.prototype, name, {
        get() {
          return this.#parts[name];
        },
        set(value) {
          this.#set(name, text(value));
          if (name === "search") this.#bindParams();
        },
      });
    }
  }

  static canParse(url, base) {
    return parseUrl(url, base) !== undefined;
  }

  static parse(url, base) {
    return URL.canParse(url, base) ? new URL(url, base) : null;
  }

  constructor(url, base) {
    this.#parse(url, base);
  }

  #parse(url, base) {
    const parts = parseUrl(url, base);
    if (!parts) throw new TypeError(`Invalid URL: ${text(url)}`);
    this.#parts = parts;
  }

  #set(name, value) {
    this.#parts = JSON.parse(ask("changeUrl", 0, this.href, name, value));
  }

  #bindParams() {
    const params = this.#params;
    if (params) bind(params, this.#parts.search, () => this.#set("search", params.toString()));
  }

  get href() {
    return this.#parts.href;
  }

  set href(url) {
    this.#parse(url);
    this.#bindParams();
  }

  get origin() {
    return this.#parts.origin;
  }

  get searchParams() {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#bindParams();
    }
    return this.#params;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}

Object.assign(globalThis, { URL, URLSearchParams });
