"""priorly inspect"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from priorly.cli.options import Files, Json, flags, reading_flags
from priorly.cli.progress import progress_bar
from priorly.cli.summary import in_plain_words, say_summary
from priorly.cli.terminal import say, say_json, say_table
from priorly.utils.text_layout import listed
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.io.source import Source


@flags(reading=reading_flags)
def command(files: Files, json: Json = False, *, reading: ReadOptions) -> None:
    """Show how a table is read, or what a model holds."""
    from priorly.inspection.model_summary import summary
    from priorly.io.source import open_source
    from priorly.persistence import model_file

    if model_file.is_model(Path(files[0])):
        (say_json if json else say_summary)(summary(model_file.load(files[0])))
        return
    with progress_bar("Reading"):
        found = _survey(open_source(files, reading))
    if json:
        say_json(found)
        return
    say(f"{found['rows']:,} rows, {len(found['columns']):,} columns")
    for what, guess in found["layout"].items():
        say(f"  {what}: {guess}")
    say()
    rows = [
        (
            c["name"],
            c["read_as"],
            in_plain_words(c["kind"]),
            f"{c['blanks']:,}",
            listed(c["examples"], 3),
        )
        for c in found["columns"]
    ]
    say_table(("column", "read as", "kind", "blanks", "examples"), rows, right=[3])
    for note in found["notes"]:
        say(f"Note: {note}")


def _survey(source: "Source") -> dict[str, Any]:
    """Read everything once. A column that can be read in two ways is reported, not refused."""
    from priorly.inspection.model_summary import kinds_of
    from priorly.values.level_matching import level_name

    n_rows, blanks, examples = 0, dict.fromkeys(source.names, 0), dict[str, list[Any]]()
    kinds: dict[str, str] = {}
    clear = [name for name in source.names if name not in source.ambiguities]
    for batch in source.batches(clear, zones={}):
        n_rows += batch.table.height
        for cells in batch.table:
            blanks[cells.name] += cells.null_count()
        fresh = [c for c in batch.table if c.name not in examples and c.null_count() < len(c)]
        kinds |= kinds_of(batch.table[[c.name for c in fresh]], source.formats) if fresh else {}
        for cells in fresh:
            if cells.dtype.is_nested():
                examples[cells.name] = [f"{len(cells.drop_nulls()[0]):,} numbers"]
                continue
            first = cells.drop_nulls().head(1000).unique(maintain_order=True).head(3)
            examples[cells.name] = [level_name(value) for value in first]
    columns = [
        {
            "name": name,
            "read_as": "ambiguous"
            if name in source.ambiguities
            else source.formats[name].describe(),
            "kind": kinds.get(name, ""),
            "blanks": blanks[name],
            "examples": examples.get(name, []),
        }
        for name in source.names
    ]
    notes = [*source.notes, *map(str, source.ambiguities.values())]
    return {"rows": n_rows, "layout": source.layout, "columns": columns, "notes": notes}
