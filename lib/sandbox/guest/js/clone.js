// `structuredClone`.

const errorTypes = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
const uncloneable = [Function, Promise, WeakMap, WeakSet, WeakRef];

/** Copies a built-in object, leaving a collection empty; returns undefined for any other. */
function cloneShell(value, seen) {
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof ArrayBuffer) return value.slice();
  if (ArrayBuffer.isView(value)) {
    const length = value.length ?? value.byteLength;
    return new value.constructor(clone(value.buffer, seen), value.byteOffset, length);
  }
  if (value instanceof Error) {
    const copy = new (errorTypes[value.name] ?? Error)(value.message);
    copy.stack = value.stack;
    return copy;
  }
  const isBoxed = [Boolean, Number, String, BigInt].some((type) => value instanceof type);
  return isBoxed ? Object(value.valueOf()) : undefined;
}

function cloneMembers(value, copy, seen) {
  seen.set(value, copy);
  for (const key of Object.keys(value)) {
    const member = clone(value[key], seen);
    if (key !== "__proto__") copy[key] = member;
    else Object.defineProperty(copy, key, Object.getOwnPropertyDescriptor({ member }, "member"));
  }
  if (Array.isArray(value)) copy.length = value.length;
  return copy;
}

function refuse(value) {
  const what = typeof value === "object" ? value.constructor.name : typeof value;
  throw new DOMException(`a ${what} cannot be cloned`, "DataCloneError");
}

function clone(value, seen) {
  if (typeof value === "symbol") refuse(value);
  if (Object(value) !== value) return value;
  if (seen.has(value)) return seen.get(value);
  if (Array.isArray(value)) return cloneMembers(value, [], seen);
  if (Object.getPrototypeOf(value) === Object.prototype) return cloneMembers(value, {}, seen);
  if (uncloneable.some((type) => value instanceof type)) refuse(value);

  const copy = cloneShell(value, seen);
  if (copy === undefined) return cloneMembers(value, {}, seen);
  seen.set(value, copy);
  if (copy instanceof Map) value.forEach((v, key) => copy.set(clone(key, seen), clone(v, seen)));
  if (copy instanceof Set) value.forEach((member) => copy.add(clone(member, seen)));
  return copy;
}

globalThis.structuredClone = (value) => clone(value, new Map());
