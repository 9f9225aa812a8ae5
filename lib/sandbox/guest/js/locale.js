// QuickJS compares by code point, which sorts "Zoe" before "adam". This is close to the root locale.

import { compareAscii } from "native";

const withoutAccents = (text) => text.replace(/\p{Mn}/gu, "");
const padNumbers = (text) => text.replace(/\d+/g, (digits) => digits.padStart(32, "0"));
const compare = (a, b) => (a > b) - (a < b);

function compareInFull(first, second, options) {
  const [a, b] = [first, second].map((text) =>
    (options?.numeric ? padNumbers(text) : text).normalize("NFD"),
  );
  const [lowerA, lowerB] = [a.toLowerCase(), b.toLowerCase()];
  const byLetter = compare(withoutAccents(lowerA), withoutAccents(lowerB));
  if (byLetter || options?.sensitivity === "base") return byLetter;
  const byAccent = compare(lowerA, lowerB);
  if (byAccent || options?.sensitivity === "accent") return byAccent;
  return compare(b, a);
}

function localeCompare(other, _locales, options) {
  const quick = options === undefined ? compareAscii(this, other) : undefined;
  return quick ?? compareInFull(String(this), String(other), options);
}

Object.defineProperty(String.prototype, "localeCompare", { value: localeCompare });
