// `toLocaleString` and the common part of `Intl`. QuickJS ignores their options, so a weekday or
// another time zone would silently come out as something else. What is not supported here throws.

const MONTHS =
  "January February March April May June July August September October November December";
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";
const SYMBOLS = { USD: "$", EUR: "€", GBP: "£", JPY: "¥", INR: "₹" };
const ANY = /^(weekday|year|month|day|hour|minute|second)$/;
const DATE = { year: "numeric", month: "numeric", day: "numeric" };
const TIME = { hour: "numeric", minute: "2-digit", second: "2-digit" };

function refuse(what, instead) {
  throw new RangeError(`${what} is not supported: formats are en-US, in UTC. Use ${instead}`);
}

function checkSupport(locales, unknownOptions, instead) {
  const [locale = "en"] = [locales].flat();
  if (!/^(en|en-US|default)$/i.test(locale)) refuse(`The locale ${locale}`, instead);
  for (const [name, value] of Object.entries(unknownOptions)) {
    if (value !== undefined) refuse(`The option ${name}: ${value}`, instead);
  }
}

/** Rounds the decimal digits half up, as Intl does; toFixed rounds the binary value. */
function roundedDigits(value, shift, decimals) {
  const [mantissa, exponent = 0] = String(value).replace(/^-/, "").split("e");
  const [whole, fraction = ""] = mantissa.split(".");
  const digits = BigInt(whole + fraction);
  const power = Number(exponent) - fraction.length + shift + decimals;
  const scale = 10n ** BigInt(Math.abs(power));
  const rounded = power >= 0 ? digits * scale : (digits + scale / 2n) / scale;
  return String(rounded).padStart(decimals + 1, "0");
}

function formatNumber(value, locales, options = {}) {
  const { style = "decimal", currency, useGrouping = true, ...others } = options;
  const { minimumFractionDigits, maximumFractionDigits, ...unknown } = others;
  const cents = currency === "JPY" ? 0 : 2;
  const defaults = { decimal: [0, 3], percent: [0, 0], currency: [cents, cents] };
  checkSupport(locales, defaults[style] ? unknown : { style }, "toFixed");
  if (typeof value !== "bigint" && !Number.isFinite(+value)) return String(+value);

  const most = maximumFractionDigits ?? Math.max(defaults[style][1], minimumFractionDigits ?? 0);
  const least = minimumFractionDigits ?? Math.min(defaults[style][0], most);
  const digits = roundedDigits(value, style === "percent" ? 2 : 0, most);
  const point = digits.length - most;
  const whole = digits.slice(0, point).replace(/\B(?=(\d{3})+$)/g, useGrouping ? "," : "");
  const fraction = digits.slice(point).replace(/0+$/, "").padEnd(least, "0");
  const symbol = style === "currency" ? (SYMBOLS[currency] ?? `${currency}\u00a0`) : "";
  const unit = style === "percent" ? "%" : "";
  return `${value < 0 ? "-" : ""}${symbol}${whole}${fraction && "."}${fraction}${unit}`;
}

const join = (separator, ...parts) => parts.filter(Boolean).join(separator);
const pad = (number) => String(number).padStart(2, "0");
const figure = (number, form) => form && (form === "2-digit" ? pad(number % 100) : String(number));
const word = (words, index, form) =>
  form && words.split(" ")[index].slice(0, { short: 3, narrow: 1 }[form]);

function formatDay(date, { weekday, year, month, day }) {
  const [y, d] = [figure(date.getUTCFullYear(), year), figure(date.getUTCDate(), day)];
  const text = ["long", "short", "narrow"].includes(month)
    ? join(d ? ", " : " ", join(" ", word(MONTHS, date.getUTCMonth(), month), d), y)
    : join("/", figure(date.getUTCMonth() + 1, month), d, y);
  return join(", ", word(WEEKDAYS, date.getUTCDay(), weekday), text);
}

function formatTime(date, { hour, minute, second, hour12 = true }) {
  const hours = date.getUTCHours();
  const h = hour12 ? figure(hours % 12 || 12, hour) : hour && pad(hours);
  const [m, s] = [minute && pad(date.getUTCMinutes()), second && pad(date.getUTCSeconds())];
  const text = join(":", h, m, s);
  return hour && hour12 ? `${text} ${hours < 12 ? "AM" : "PM"}` : text;
}

/** `defaults` apply unless the options ask for one of the fields that `chosen` matches. */
const dateFormat = (chosen, defaults) => (date, locales, options) => {
  const isChosen = Object.keys(options ?? {}).some((name) => chosen.test(name));
  const fields = isChosen ? options : { ...defaults, ...options };
  const isKnown = ([name, value]) =>
    name === "timeZone" ? /^(Etc\/)?(UTC|GMT)$/i.test(value) : name === "hour12" || ANY.test(name);
  const unknown = Object.fromEntries(Object.entries(fields).filter((entry) => !isKnown(entry)));
  checkSupport(locales, unknown, "toISOString, adding any offset yourself");
  if (Number.isNaN(+date)) return "Invalid Date";
  const separator = fields.month === "long" ? " at " : ", ";
  return join(separator, formatDay(date, fields), formatTime(date, fields));
};

for (const [type, name, format] of [
  [Number, "toLocaleString", formatNumber],
  [BigInt, "toLocaleString", formatNumber],
  [Date, "toLocaleString", dateFormat(ANY, { ...DATE, ...TIME })],
  [Date, "toLocaleDateString", dateFormat(/^(weekday|year|month|day)$/, DATE)],
  [Date, "toLocaleTimeString", dateFormat(/^(hour|minute|second)$/, TIME)],
]) {
  Object.defineProperty(type.prototype, name, {
    value(locales, options) {
      return format(this, locales, options);
    },
  });
}

// These are plain functions because scripts call them both with and without `new`.
globalThis.Intl = {
  Collator: function (locales, options) {
    return { compare: (a, b) => String(a).localeCompare(b, locales, options) };
  },
  NumberFormat: function (locales, options) {
    return { format: (value) => formatNumber(value ?? +value, locales, options) };
  },
  DateTimeFormat: function (locales, options) {
    return {
      format: (date = Date.now()) => dateFormat(ANY, DATE)(new Date(date), locales, options),
      resolvedOptions: () => ({ ...options, locale: "en-US", timeZone: "UTC" }),
    };
  },
};
