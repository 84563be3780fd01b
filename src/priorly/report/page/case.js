// The form: it reads and marks each field, and has the answer shown. No hidden field holds a value.

start("form", (data, cells, { saved, save }) => {
  const { program, fields, examples } = data;
  const score = compileModel(program, cells);
  const answer = answerPanel(data);
  const formats = new Map(program.formats);
  const inputs = fields.map((_, i) => byId(`field-${i}`));
  const form = inputs[0].form;
  const formatOf = (i) => formats.get(fields[i].name);
  const isHidden = (input) => input.closest("#weaker")?.hidden;
  const error = (note) => ({ note, kind: "error" });
  const warning = (note) => ({ note, kind: "warning" });

  // Returns a field's value, which is null for a blank and undefined if it is unreadable.
  function valueOf({ control }, i) {
    const value = cells.read(formatOf(i), inputs[i].value);
    if (cells.isBareFraction(formatOf(i), inputs[i].value)) return undefined;
    return control === "number" && value !== null && Number.isNaN(cells.numberOf(value)) ? undefined : value;
  }

  function markNumber({ control, usual, counts }, value, text) {
    const x = cells.numberOf(value);
    if (counts && x < 0) return error("A count cannot be negative.");
    if (counts && x > 1e100) return error("This is too large for a count.");
    const reading = readAs(cells, text, value);
    if (!usual || (x >= usual[0] && x <= usual[1])) return { note: reading };
    const isDate = control === "date";
    const side = x < usual[0] ? (isDate ? "earlier" : "lower") : isDate ? "later" : "higher";
    const how = x < 0 && usual[0] === 0 && !isDate ? "Negative, unlike" : `Much ${side} than`;
    return warning(`${reading} ${how} nearly all the rows in this report.`.trim());
  }

  function whyUnreadable(format, text) {
    if (cells.isBareFraction(format, text)) return "This column holds percentages. Write the % sign, as in 12%.";
    if (format?.fractions && cells.read({ ...format, fractions: false }, text) !== undefined) {
      return "This column holds fractions. Write 12% as 0.12.";
    }
    if (format?.type === "date") return "This cannot be read as one date. Write it as year-month-day.";
    const unit = format?.unit ? `in ${format.unit}` : "with no unit";
    return `This cannot be read as a number. Write it in digits, ${unit}.`;
  }

  // Returns what to say beside a field. `known` has the columns whose values the model recognised.
  function markOf(field, i, value, known) {
    const [format, text] = [formatOf(i), inputs[i].value];
    if (value === undefined) return error(whyUnreadable(format, text));
    if (value === null) return { note: text.trim() ? "Read as a blank." : "" };
    if (field.control === "number" || field.control === "date") return markNumber(field, value, text);
    if (format?.type === "boolean" || known.has(field.name)) return {};
    if (field.control === "text") return warning("The model knows none of these words.");
    return warning("The model does not know this value, so it counts for nothing.");
  }

  function show() {
    const values = fields.map(valueOf);
    const result = score(new Map(fields.map(({ name }, i) => [name, values[i]])));
    const marks = fields.map((field, i) => markOf(field, i, values[i], result.known));
    inputs.forEach((input, i) => {
      annotate(input, marks[i]);
      const x = cells.numberOf(values[i]);
      const [slider, isSet] = [byId(`slider-${i}`), !Number.isNaN(x)];
      slider?.classList.toggle("unset", !isSet);
      if (slider) slider.value = isSet ? x : slider.min;
    });
    const marked = (kind) => fields.filter((_, i) => marks[i].kind === kind).map(({ name }) => name);
    const shown = new Map(fields.map(({ name }, i) => [name, cells.levelName(values[i] ?? null)]));
    if (marked("error").length) answer.withhold(marked("error"));
    else answer.show(result, shown, marked("warning"));
    save(inputs.map(({ value }) => value));
  }

  function fill(texts) {
    inputs.forEach((input, i) => (input.value = isHidden(input) ? "" : (texts?.[i] ?? "")));
    show();
  }

  function unfold() {
    byId("weaker").hidden = false;
    byId("more").hidden = true;
  }

  function slide({ target }) {
    if (target.type !== "range") return;
    const i = Number(target.id.replace("slider-", ""));
    inputs[i].value = cells.spelt(formatOf(i), target.valueAsNumber);
    show();
  }

  form.addEventListener("input", (event) => (event.target.type === "range" ? slide(event) : show()));
  form.addEventListener("click", slide); // A blank field's slider can be set without moving it.
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const button of form.querySelectorAll("[data-example]")) {
    button.addEventListener("click", () => fill(examples[button.dataset.example]));
  }
  byId("more")?.addEventListener("click", () => {
    const first = inputs.find(isHidden);
    unfold();
    first.focus();
  });
  if (inputs.some((input, i) => saved?.[i] && isHidden(input))) unfold();
  fill(saved);
});
