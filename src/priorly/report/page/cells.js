// How typed text becomes a value: the twin of Format.read, run on the tables of spellings.py.
// A value is a number (a BigInt for a long code), a boolean, a string, or a moment {microseconds}
// since 1970. A blank is null, and what cannot be read is undefined.

function cellRules(tables) {
  const spelling = spellingRules(tables);
  const whole = (pattern) => new RegExp(`^(?:${pattern})$`);
  const padding = new RegExp(`^[${tables.padding}]+|[${tables.padding}]+$`, "g");
  const [truths, months] = [new Map(tables.truths), new Map(tables.months)];
  const affixes = whole(tables.affixes);
  const marks = tables.digits.map(([mark, pattern]) => [mark, whole(pattern)]);
  const datePatterns = tables.days.map((day) => whole(day + tables.clock));
  // What datetime.fromisoformat reads, among texts that start with a full date.
  const iso = whole(
    "(?<y>\\d{4})-(?<m>\\d\\d)-(?<d>\\d\\d)(?:.(?<hour>\\d\\d)(?::?(?<minute>\\d\\d)" +
      "(?::?(?<second>[0-5]\\d)(?:[.,](?<fraction>\\d+))?)?)? ?(?<zone>Z|[-+]\\d\\d(?::?\\d\\d)?)?)?",
  );

  function readNumber(format, cell) {
    const text = spelling.normaliseUnicode(cell);
    const bracketed = text.startsWith("(") && text.endsWith(")");
    const match = affixes.exec(bracketed ? text.slice(1, -1) : text);
    if (!match) return undefined;
    const [before, money, after, figures, suffix, behind] = match.slice(1).map((part) => part ?? "");
    const signs = before + after + behind + (bracketed ? "-" : "");
    const fitting = marks.filter(([, pattern]) => pattern.test(figures)).map(([mark]) => mark);
    if (signs.length > 1 || (money && suffix) || !fitting.length) return undefined;
    const unit = money || suffix.trim();
    if (unit && unit !== format.unit && (format.unit || !tables.signs.includes(unit))) return undefined;
    const mark = fitting.includes(format.decimal) ? format.decimal : fitting[0];
    const value = Number(signs + figures.replace(mark === "." ? /[,' ]/g : /[.' ]/g, "").replace(",", "."));
    if (format.fractions && unit === "%" && Math.abs(value) > 1) return undefined;
    if (!Number.isFinite(value)) return undefined;
    return !Number.isSafeInteger(value) && /^-?\d+$/.test(cell) ? BigInt(cell) : value;
  }

  // Returns the seconds in an offset such as +05:30, and 0 if the text has none.
  function offsetIn(text) {
    const [, sign = "+", hours = 0, minutes = 0, seconds = 0] = /([-+])(\d\d):?(\d\d)?:?(\d\d)?/.exec(text) ?? [];
    return Number(sign + (3600 * hours + 60 * minutes + Number(seconds)));
  }

  // values/zones.py: naive. Takes and returns milliseconds; NaN if the browser lacks the zone.
  function onClock(written, offset, timeZone) {
    if (timeZone === tables.ownOffsets) return written;
    const instant = written - 1000 * offset;
    if (/^([-+]|$)/.test(timeZone)) return instant + 1000 * offsetIn(timeZone);
    try {
      const parts = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }).formatToParts(instant);
      return instant + 1000 * offsetIn(parts.find(({ type }) => type === "timeZoneName").value);
    } catch {
      return NaN;
    }
  }

  // Takes the named parts of a date as text. Returns undefined if there is no such moment.
  function momentOf(format, { y = "1900", m = 1, d = 1, dayOfYear, hour = 0, minute = 0, second = 0, ...rest }) {
    const { fraction = "", half, zone = "" } = rest;
    const year = Number(y) + (y.length > 2 ? 0 : y >= 69 ? 1900 : 2000);
    const month = (months.get(m) ?? Number(m)) - 1;
    const hours = half ? (hour % 12) + (half === "PM" ? 12 : 0) : Number(hour);
    const date = new Date(0);
    date.setUTCFullYear(year, month, Number(dayOfYear ?? d));
    const exists = dayOfYear ? date.getUTCFullYear() === year : date.getUTCMonth() === month;
    const offset = offsetIn(zone);
    if (!exists || year < 1 || hours > 23 || minute > 59 || second > 60 || Math.abs(offset) >= 86400) return undefined;
    const written = date.setUTCHours(hours, Number(minute), Number(second));
    const milliseconds = zone ? onClock(written, offset, format.zone) : written;
    if (Number.isNaN(milliseconds)) return undefined;
    return { microseconds: 1000n * BigInt(milliseconds) + BigInt(fraction.padEnd(6, "0").slice(0, 6)) };
  }

  function readDate(format, cell) {
    const text = spelling.normaliseUnicode(cell).toUpperCase();
    for (const pattern of format.pattern ? [whole(format.pattern), iso] : [iso]) {
      const moment = pattern.test(text) && momentOf(format, pattern.exec(text).groups);
      if (moment) return moment;
    }
    const match = datePatterns.map((pattern) => pattern.exec(text)).find(Boolean);
    if (!match) return undefined;
    const [hour, minute, second, fraction, half, zone] = match.slice(4);
    const { a, b, ...parts } = { ...match.groups, hour, minute, second, fraction, half, zone };
    const byOrder = [momentOf(format, { d: a, m: b, ...parts }), momentOf(format, { d: b, m: a, ...parts })];
    if (tables.orders.includes(format.date_format)) return byOrder[tables.orders.indexOf(format.date_format)];
    const [one, other = one] = byOrder.filter(Boolean);
    return one?.microseconds === other?.microseconds ? one : undefined;
  }

  function readLabel(format, text) {
    if (format.missingNumbers.includes(spelling.plainNumber(text))) return null;
    const code = format.digits ? /^(\d+)(?:\.0)?$/.exec(text)?.[1] : undefined;
    return code?.padStart(format.digits, "0") ?? new Map(format.synonyms).get(text.toLowerCase()) ?? text;
  }

  // Reads a cell under the first of two formats that can read it.
  function readEither(first, second, cell) {
    const value = read(first, cell);
    return value === undefined ? read(second, cell) : value;
  }

  // A column has no format if training had a bare array.
  function read(format, cell) {
    if (!format) return readEither(tables.fallbacks.number, tables.fallbacks.label, cell);
    const text = cell.replace(padding, "");
    if (format.blanks.includes(text)) return null;
    if (format.type === "label" || format.type === "blank") return readLabel(format, text);
    if (tables.blankValues.includes(text.toLowerCase())) return null;
    if (format.type === "boolean") return truths.get(text.toLowerCase());
    const value = (format.type === "date" ? readDate : readNumber)(format, text);
    return format.missingNumbers.includes(numberOf(value)) ? null : value;
  }

  // data/cell_values.py: number_of. A moment is days since 1970, and what is no number is NaN.
  function numberOf(value) {
    if (typeof value === "string") value = readEither(tables.fallbacks.number, tables.fallbacks.boolean, value);
    return value?.microseconds === undefined ? Number(value ?? NaN) : Number(value.microseconds) / 864e8;
  }

  // values/level_matching.py: level_name. A blank is the empty string.
  function levelName(value) {
    if (typeof value === "number") return spelling.floatName(value);
    if (value?.microseconds === undefined) return String(value ?? "");
    const fraction = ((value.microseconds % 1000000n) + 1000000n) % 1000000n;
    const name = new Date(Number((value.microseconds - fraction) / 1000n)).toISOString().slice(0, 19).replace("T", " ");
    return fraction ? `${name}.${String(fraction).padStart(6, "0")}` : name.replace(" 00:00:00", "");
  }

  // data/units.py: check_percentages, for one cell
  function isBareFraction(format, cell) {
    const size = format?.below_one === 0 && !cell.includes("%") ? Math.abs(numberOf(read(format, cell))) : 0;
    return size > 0 && size < 1;
  }

  // Writes a number so that a format reads it back.
  function spelt(format, number) {
    const text = String(number).replace(".", format?.decimal || ".");
    return isBareFraction(format, text) ? `${text}%` : text;
  }

  const words = (value) => spelling.words(levelName(value));
  const tokens = (value) => spelling.tokens(levelName(value));
  return { ...spelling, read, numberOf, levelName, isBareFraction, spelt, words, tokens };
}
