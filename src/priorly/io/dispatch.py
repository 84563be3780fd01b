"""Which reader a file or folder needs. A file's first bytes count for more than its ending."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from priorly.io.base import FileReader, Request
from priorly.io.csv_reader import CsvReader
from priorly.io.files import File, copy_of, files_under, is_hidden, open_file, partition_values
from priorly.io.text_file import TextFile
from priorly.io.unsupported_files import check_is_table, check_signature
from priorly.utils.errors import InputError

_JSON = (".json", ".jsonl", ".ndjson")
_TABLES = {".csv", ".tsv", ".tab", ".arff", ".parquet", ".pq", ".arrow", ".feather", ".ipc"}
_TABLES |= {".xlsx", ".xlsm", ".xls", ".ods", *_JSON}
_SAMPLE_ROWS = 20_000  # The nth file keeps 1/n**2 of these, so that the sum stays bounded.


def open_readers(paths: list[Path], request: Request) -> list[FileReader]:
    """Open the files and folders that make up one table."""
    readers: list[FileReader] = []
    for reader in _open_paths(paths, request):
        readers.append(reader)
        if len(readers) > 1:  # Many files must take no more memory than one.
            for earlier in readers[-2:]:
                earlier.release(max(_SAMPLE_ROWS // len(readers) ** 2, 50))
    return readers


def _open_paths(paths: list[Path], request: Request) -> Iterator[FileReader]:
    for is_mail, run in groupby(paths, lambda p: p.suffix.lower() == ".eml" and p.is_file()):
        if is_mail:
            from priorly.io.documents import DocumentReader

            mail = list(run)
            yield DocumentReader(str(mail[0]), mail, None, request)
        else:
            yield from (reader for path in run for reader in _open_path(path, request))


def _open_path(path: Path, request: Request) -> Iterator[FileReader]:
    if not path.is_dir():
        yield _open_table(open_file(path), request)
        return
    found = files_under(path)
    tables = [file for file in found if File(file.name, file).suffix in _TABLES]
    if len(tables) * 2 < len(found) or not found:
        from priorly.io.documents import open_folder

        yield open_folder(path, found, request)
        return
    for file in tables:
        reader = _open_table(open_file(file), request)
        reader.constants = partition_values(file.relative_to(path))
        yield reader


def _open_table(file: File, request: Request) -> FileReader:
    start = file.start(512)
    if start.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        from priorly.io.columnar import ColumnarReader

        return ColumnarReader(file.unpacked(), start[:8], request)
    if start.startswith(b"PK\x03\x04") and (member := _only_member(file := file.unpacked())):
        return _open_table(member, request)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from priorly.io.workbook import open_workbook

        return open_workbook(file.unpacked(), request)
    check_signature(file.name, start)
    text = TextFile(file, request)
    opening = re.match(r"(?:\s+|(?:```|//|%).*\n)*+", text.head)
    rest = text.head[opening.end() :] if opening else ""
    if rest.lower().startswith("@relation"):
        from priorly.io.arff import ArffReader

        return ArffReader(text, request)
    if not request.options.separator and (
        re.match(r'\{\s*"|\[\s*[\[{]', rest) or (file.suffix in _JSON and rest[:1] in ("{", "["))
    ):
        from priorly.io.json_reader import open_json

        return open_json(text, rest, request)
    if not request.options.separator:
        check_is_table(file.name, text.head)
    return CsvReader(text, request)


def _only_member(file: File) -> File | None:
    """Return the table in a zip archive, or None if the archive is a workbook."""
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(file.path) as archive:
            names = archive.namelist()
            if "[Content_Types].xml" in names or "content.xml" in names:
                return None
            names = [n for n in names if n[-1] != "/" and not is_hidden(Path(n))]
            if len(names) != 1 or names[0].lower().endswith(".zip"):
                raise InputError(f"{file.name} does not hold just one table. Unpack it first.")
            with archive.open(names[0]) as stream:
                return copy_of(f"{file.name}/{names[0]}", stream)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{file.name} cannot be unpacked ({error}). Save it again.") from None
