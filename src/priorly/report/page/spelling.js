// How text is matched to a model's levels and words. Each function has its twin in Python.

function spellingRules({ unspaced: unspacedScripts, punctuation, ...tables }) {
  const encoder = new TextEncoder();
  const plainPattern = new RegExp(tables.plainNumber);
  const timePattern = new RegExp(`^${tables.timeOfDay}$`);
  const alone = `[\\p{So}\\p{Sc}]|(?=[\\p{L}\\p{N}\\p{M}])[${unspacedScripts}]`;
  const invisible = new RegExp(`[${tables.invisibles}]`, "gu");
  const word = new RegExp(`${alone}|(?:(?![${unspacedScripts}])[\\p{L}\\p{N}\\p{M}])+`, "gu");
  const wordOrMark = new RegExp(`${word.source}|(?!#)[\\p{P}\\p{S}]`, "gu");

  // report/formula_export.py: _hashes
  function hash(text) {
    let state = 0xcbf29ce484222325n;
    for (const byte of encoder.encode(text + "\0")) {
      state = BigInt.asUintN(64, (state ^ BigInt(byte)) * 0x100000001b3n);
    }
    return Number(state >> 11n);
  }

  // values/spellings.py: normalise_unicode
  const normaliseUnicode = (text) => Array.from(text.normalize("NFKC"), (mark) => punctuation[mark] ?? mark).join("");

  // values/spellings.py: plain_number, with NaN for what is not one
  const plainNumber = (text) => (text.length <= tables.exactDigits && plainPattern.test(text) ? Number(text) : NaN);

  // values/level_matching.py: the keys that LevelMatcher.find tries in turn, by name, by spelling and by number or time
  function levelKeys(name) {
    const key = normalise(name);
    const [, hour, minute, second = ":00"] = timePattern.exec(key) ?? [];
    if (hour) return [name, key, hour.padStart(2, "0") + minute + second];
    const number = key === "true" ? 1 : key === "false" ? 0 : plainNumber(key);
    return Number.isNaN(number) ? [name, key] : [name, key, floatName(number)];
  }

  // values/level_matching.py: level_name
  function floatName(value) {
    if (Number.isInteger(value)) return BigInt(value).toString();
    if (String(value).length > 15 && Math.fround(value) === value) {
      const shorter = Array.from({ length: 9 }, (_, i) => Number(value.toPrecision(i + 1)));
      value = shorter.find((short) => Math.fround(short) === value); // What a float32 made of 0.1 is 0.1.
    }
    if (Math.abs(value) >= 1e-4) return String(value);
    return value.toExponential().replace(/e-(\d)$/, "e-0$1");
  }

  // values/spellings.py: normalise
  function normalise(text) {
    const tidy = normaliseUnicode(text)
      .replace(/([\p{L}\p{N}])_(?=[\p{L}\p{N}])/gu, "$1 ")
      .replace(/\s+/g, " ")
      .trim()
      .replace(/(^\p{L}|\p{L}{2})\.$/u, "$1")
      .replace(/^(-?\d+)\.0$/, "$1");
    // JavaScript has no casefold. This round trip does the same, except to the dotless ı.
    const casefold = (letter) => letter.toLowerCase().toUpperCase().toLowerCase();
    return Array.from(tidy, (letter) => (letter === "ı" ? letter : casefold(letter))).join("");
  }

  // data/tokens.py: tokenise. Runs in and out of ASCII are lowered apart, as they are there.
  function split(text, pattern) {
    const visible = text.replace(invisible, "").normalize("NFKC");
    const lowered = visible.replace(/[^\0-\x7f]+|[A-Z]+/g, (run) => run.toLowerCase());
    return lowered.replace(/[\ufe00-\ufe0f]/g, " ").match(pattern) ?? [];
  }
  const words = (text) => split(text, word);
  const tokens = (text) => split(text, wordOrMark);

  return { hash, normaliseUnicode, plainNumber, normalise, levelKeys, floatName, words, tokens };
}
