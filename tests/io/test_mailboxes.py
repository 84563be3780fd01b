"""Mailboxes, Maildirs and single mails, and the classes that their names give."""

import gzip
import io
import mailbox
import tracemalloc

import pytest

from priorly import DataWarning, InputError, NaiveBayes, read_table
from priorly.io import documents, mbox
from priorly.io.source import open_source

ENVELOPE = "From a@example.com Mon Jan  1 09:00:00 2024\n"


def mail(n, body="Some words to read"):
    return (
        f"Date: Mon, 1 Jan 2024 09:00:00 +0000\nFrom: a@example.com\nSubject: No. {n}\n\n{body}\n"
    )


def text(n, body="Some words to read"):
    return f"a@example.com\nNo. {n}\n{body}"


def fill(path, n_mails, kind=mailbox.mbox):
    path.parent.mkdir(parents=True, exist_ok=True)
    box = kind(path)
    for n in range(n_mails):
        box.add(mail(n))
    box.close()
    return path


def classes(source):
    return dict(read_table(source)["label"].value_counts().rows())


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (("ham/ham.mbox", "spam/spam.mbox"), mailbox.mbox),
        (("ham.mbox", "spam.mbox"), mailbox.mbox),
        (("ham", "spam"), mailbox.mbox),
        (("ham.mbox/mbox", "spam.mbox/mbox"), mailbox.mbox),
        (("ham", "spam"), mailbox.Maildir),
        (("ham", "spam"), mailbox.MH),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_mailbox_for_each_class(names, kind, tmp_path):
    boxes = [fill(tmp_path / name, n, kind) for name, n in zip(names, (100, 43), strict=True)]
    for source in (tmp_path, tmp_path / "*", sorted(tmp_path.iterdir())):
        assert classes(source) == {"ham": 100, "spam": 43}
    alone = read_table(boxes[1])
    assert alone.columns == ["text"] and sorted(alone["text"]) == sorted(map(text, range(43)))


def test_a_mailbox_beside_a_class_folder_and_thunderbirds_own_files(save, tmp_path):
    fill(tmp_path / "Inbox", 3)
    fill(tmp_path / "Drafts", 1)
    save("// index", "Inbox.msf")
    save(mail(0), "Junk/1.eml")
    marked = (f"From \r\nX-Mozilla-Status: {bits}\r\n{mail(0)}" for bits in ("0001", "0009"))
    save("".join(marked), "Sent")
    with pytest.warns(DataWarning, match="Sent marks as deleted") as caught:
        assert classes(tmp_path) == {"Inbox": 3, "Drafts": 1, "Junk": 1, "Sent": 1}
    assert len(caught) == 1


def test_a_maildir_with_folders(save, tmp_path):
    root = fill(tmp_path / "Maildir", 3, mailbox.Maildir)
    junk = fill(root / ".Junk", 2, mailbox.Maildir)
    for name in ("tmp/half-written", "dovecot-uidlist", "subscriptions", ".Junk/maildirfolder"):
        save("x", f"Maildir/{name}")
    save("X-Only: an odd header\n\nRead already", "Maildir/cur/1.host")
    assert classes(root) == {"INBOX": 4, "Junk": 2}
    assert classes([root, junk]) == {"Maildir": 4, "Junk": 2}
    assert read_table(root / "cur")["text"].to_list() == ["Read already"]


def test_mails_that_kept_their_envelopes_are_no_classes(save, tmp_path):
    paths = [save(ENVELOPE + mail(n), f"inbox/{n}") for n in range(3)]
    for source in (tmp_path / "inbox", paths):
        assert read_table(source).to_dict(as_series=False) == {"text": list(map(text, range(3)))}


@pytest.mark.parametrize("name", ["1", "1.txt", "inbox/1", "inbox/1.txt"])
def test_a_mail_is_known_without_its_ending(name, save, tmp_path):
    save(mail(1, "aGVsbG8=").replace("\n\n", "\nContent-Transfer-Encoding: base64\n\n"), name)
    assert read_table(tmp_path / name.split("/")[0])["text"].to_list() == [text(1, "hello")]


@pytest.mark.filterwarnings("ignore::priorly.DataWarning")
def test_lines_like_a_header_do_not_make_a_mail(save):
    for top in ("From: 1 May\nTo: 31 May\n", "Subject: 12\nDate: 3 May\n", "From here on\n"):
        assert read_table(save(top + "\nx,k\n1,u\n2,v\n3,u\n", "export.txt")).columns == ["x", "k"]
    diary = "Date: 3 May\n\nIt rained."
    assert read_table(save(diary, "days/1.txt").parent)["text"][0] == diary


@pytest.mark.parametrize("block", [7, 2500, 1 << 20])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_variants_of_mbox(block, end, save, monkeypatch):
    monkeypatch.setattr(mbox, "_BLOCK", block)
    body = "Hello\n\nFrom the desk of Ann\nNote: call\n\nFrom 9:00 to 10:00\n>From a quote"
    escaped = body.replace("\n>From", "\n>>From").replace("\nFrom", "\n>From")
    envelopes = [ENVELOPE, "From - Mon Jan 01 09:00:00 2024\n", "From a@example.com\n"]
    for written, read in ((escaped, body), (body, body.replace(">", ""))):
        content = "\n".join(envelopes[n % 3] + mail(n, written) for n in range(60))
        data = content.replace("\n", end).encode()
        for path in (save(data, "box"), save(gzip.compress(data), "box.mbox.gz")):
            assert read_table(path)["text"].to_list() == [text(n, read) for n in range(60)]


def test_the_mails_are_those_that_the_standard_library_finds(tmp_path):
    path = fill(tmp_path / "box", 20)
    box = mailbox.mbox(path)
    expected = [box.get_bytes(key).strip() for key in box.iterkeys()]
    box.close()
    assert [found.strip() for found in mbox.mails(io.BytesIO(path.read_bytes()))] == expected


def test_a_mailbox_is_streamed(save, monkeypatch):
    monkeypatch.setattr(documents, "BATCH_BYTES", 100_000)
    monkeypatch.setattr(mbox, "_BLOCK", 50_000)
    path = save("".join(ENVELOPE + mail(n, "word " * 4000) for n in range(500)), "big.mbox")
    source = open_source(path)
    tracemalloc.start()
    batches = [(b.raw["file"].to_list(), b.progress) for b in source.batches(raw=True)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4
    places, shares = zip(*batches, strict=True)
    assert [p for batch in places for p in batch] == [f"{path}#{n + 1}" for n in range(500)]
    assert list(shares) == sorted(shares) and shares[-2] < shares[-1] == 1


def test_an_empty_mailbox_and_a_false_one(save):
    assert read_table(save("", "empty.mbox")).height == 0
    with pytest.raises(InputError, match="not an mbox"):
        read_table(save("x,k\n1,u\n", "table.mbox"))


def test_mail_fills_the_only_text_column_of_any_model(tmp_path):
    boxes = [fill(tmp_path / "january.mbox", 2), fill(tmp_path / "february.mbox", 2)]
    texts = ["some words to read", "win a cash prize"]
    for X in (texts, {"message": texts}):
        assert NaiveBayes().fit(X, ["ham", "spam"]).predict(boxes).tolist() == ["ham"] * 4
