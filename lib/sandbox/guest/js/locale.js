// QuickJS compares by code point, which sorts "Zoe" before "adam". This is close to the root locale.

const withoutAccents = (text) =>
  /[^ -~]/.test(text) ? text.normalize("NFD").replace(/\p{Mn}/gu, "") : text;
const padNumbers = (text) => text.replace(/\d+/g, (digits) => digits.padStart(32, "0"));
const compare = (a, b) => (a > b) - (a < b);

function localeCompare(other, _locales, options) {
  const prepare = options?.numeric ? padNumbers : (text) => text;
  const a = prepare(String(this));
  const b = prepare(String(other));
  const lowerA = a.toLowerCase();
  const lowerB = b.toLowerCase();
  const byLetter = compare(withoutAccents(lowerA), withoutAccents(lowerB));
  if (byLetter || options?.sensitivity === "base") return byLetter;
  const byAccent = compare(lowerA.normalize("NFD"), lowerB.normalize("NFD"));
  if (byAccent || options?.sensitivity === "accent") return byAccent;
  return compare(b.normalize("NFD"), a.normalize("NFD"));
}

Object.defineProperty(String.prototype, "localeCompare", { value: localeCompare });
