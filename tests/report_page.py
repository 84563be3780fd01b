"""What a reader finds on the report's page."""


def shown(page):
    """Return the probabilities beside the form."""
    lines = page.locator("#chances > div")
    return lines.evaluate_all("(lines) => lines.map((line) => Number(line.dataset.probability))")


def field(page, name):
    return page.locator("#case").get_by_label(name, exact=True).first


def enter(page, row):
    for name, text in row.items():
        control = field(page, name)
        is_choice = control.evaluate("(control) => control.tagName") == "SELECT"
        (control.select_option if is_choice else control.fill)(str(text))


def in_sight(page):
    """Return the text of each field that is filled in and can be seen."""
    return page.evaluate("""() => Object.fromEntries(
        [...document.querySelectorAll("#case label")]
            .filter(({ control }) => control.checkVisibility() && control.value)
            .map((label) => [label.textContent, label.control.value]))""")


def mark(control):
    """Return the kind of a control's mark, and the description that a screen reader gives."""
    kind, invalid, note = control.evaluate("""(control) => [
        control.parentElement.dataset.mark,
        control.getAttribute("aria-invalid"),
        document.getElementById(control.getAttribute("aria-describedby")).innerText]""")
    assert (invalid == "true") == (kind == "error")
    return kind, note
