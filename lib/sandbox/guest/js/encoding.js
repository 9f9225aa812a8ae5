// `TextEncoder` and `TextDecoder`, for UTF-8. QuickJS brings `atob` and `btoa`.

import { ask, utf8 } from "native";

class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return utf8(String(text).toWellFormed());
  }

  encodeInto(text, target) {
    let read = 0;
    let written = 0;
    for (const character of String(text)) {
      const bytes = this.encode(character);
      if (written + bytes.length > target.length) break;
      target.set(bytes, written);
      read += character.length;
      written += bytes.length;
    }
    return { read, written };
  }
}

function toBytes(source) {
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  throw new TypeError("TextDecoder.decode takes an ArrayBuffer or a typed array");
}

/** How many bytes at the end belong to a character that is not complete yet. */
function unfinishedBytes(bytes) {
  for (let count = 1; count <= 3; count++) {
    const byte = bytes[bytes.length - count];
    if (byte >= 0xc0) return count < Math.clz32(~(byte << 24)) ? count : 0;
    if (!(byte >= 0x80)) break;
  }
  return 0;
}

class TextDecoder {
  #carried = [];
  #started = false;

  constructor(label = "utf-8", options = {}) {
    if (!/^\s*(unicode-1-1-)?utf-?8\s*$/i.test(label)) {
      throw new RangeError(`TextDecoder supports only UTF-8, not ${label}`);
    }
    this.encoding = "utf-8";
    this.fatal = Boolean(options.fatal);
    this.ignoreBOM = Boolean(options.ignoreBOM);
  }

  decode(source = new ArrayBuffer(0), { stream = false } = {}) {
    let bytes = toBytes(source);
    if (this.#carried.length > 0) bytes = Uint8Array.from([...this.#carried, ...bytes]);
    const end = bytes.length - (stream ? unfinishedBytes(bytes) : 0);
    this.#carried = [...bytes.subarray(end)];
    const text = ask("decode", this.fatal ? 1 : 0, bytes.subarray(0, end));
    if (text === undefined) throw new TypeError("the data is not valid UTF-8");
    const dropsMark = !this.#started && !this.ignoreBOM && text.startsWith("\uFEFF");
    this.#started = stream && (this.#started || end > 0);
    return dropsMark ? text.slice(1) : text;
  }
}

Object.assign(globalThis, { TextEncoder, TextDecoder });
