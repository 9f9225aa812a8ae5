// `console`, and how values that JSON lacks are written.

import { ask } from "native";

/** Replaces what JSON.stringify would refuse or empty. Big integers travel as strings, both ways. */
export function simplify(value) {
  if (typeof value === "bigint" || value instanceof BigInt) {
    return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  }
  if (value instanceof Map) {
    const keyed = [...value.keys()].every((key) => Object(key) !== key);
    return keyed ? Object.fromEntries(value) : [...value];
  }
  if (value instanceof Set || value instanceof Iterator) return [...value];
  if (value instanceof Error) return { name: value.name, message: value.message, ...value };
  if (value instanceof Number || value instanceof String || value instanceof Boolean) {
    return value.valueOf();
  }
  return value;
}

function printValue(value) {
  if (typeof value === "function") return ask("log", 0, `[Function ${value.name}]`);
  // Printing its values would use them up.
  if (value instanceof Iterator) return ask("log", 0, String(value));
  const isData = typeof value === "object" && !(value instanceof Error || value instanceof RegExp);
  try {
    return ask("log", 0, isData ? value : String(value));
  } catch (error) {
    return ask("log", 0, `[${error?.message}]`);
  }
}

/** Prints the first value with its `%s` and the like filled in; returns the values left over. */
function printFormat([format, ...values]) {
  for (const [index, piece] of format.split(/(%[sdifjoO])/).entries()) {
    printValue(index % 2 && values.length > 0 ? values.shift() : piece);
  }
  return values;
}

function print(...values) {
  const isFormat = values.length > 1 && typeof values[0] === "string" && values[0].includes("%");
  for (const [index, value] of (isFormat ? printFormat(values) : values).entries()) {
    if (isFormat || index > 0) printValue(" ");
    printValue(value);
  }
  printValue("\n");
}

function ignore() {}

const counts = new Map();

function count(label = "default") {
  counts.set(label, (counts.get(label) ?? 0) + 1);
  print(`${label}:`, counts.get(label));
}

globalThis.console = {
  log: print,
  info: print,
  debug: print,
  trace: print,
  group: print,
  groupCollapsed: print,
  count,
  dir: (value) => print(value),
  table: (value) => print(value),
  warn: (...values) => (printValue("[warn] "), print(...values)),
  error: (...values) => (printValue("[error] "), print(...values)),
  assert: (holds, ...values) => (holds ? undefined : print("Assertion failed:", ...values)),
  groupEnd: ignore,
  time: ignore,
  timeLog: ignore,
  timeEnd: ignore,
  clear: ignore,
};
