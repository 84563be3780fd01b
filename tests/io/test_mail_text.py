"""The text of a mail is what its reader sees."""

import base64
import random

import pytest

from priorly import read_table
from priorly.io import mail_text as module
from priorly.io.files import well_formed
from priorly.io.html_text import html_text
from priorly.io.mail_bytes import with_field
from priorly.io.mail_text import mail_text

HTML = b"Content-Type: text/html\n\n"


def multipart(kind, *parts):
    mark = kind.encode()
    body = b"".join(b"--%b\n%b\n" % (mark, part) for part in parts)
    return b"Content-Type: multipart/%b; boundary=%b\n\n%b--%b--\n" % (mark, mark, body, mark)


def word(text, codec, label):
    return b"=?%b?B?%b?=" % (label.encode(), base64.b64encode(text.encode(codec)))


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gbk", "你好,朱镕基先生"),  # 镕 is in GBK alone.
        ("GBK", "gb18030", "你好 𠀀"),
        ("iso-8859-1", "cp1252", "“5 €” œuf"),
        ("us-ascii", "cp1252", "café"),
        ("us-ascii", "utf-8", "café"),
        ("shift_jis", "cp932", "①お知らせ"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("iso-2022-jp", "iso2022_jp_ext", "お知らせ ｾｰﾙ"),
        ("iso-2022-kr", "iso2022_kr", "안녕"),
        ("windows-874", "cp874", "สวัสดี"),
        ("utf-7", "utf-7", "café"),
        ("iso-8859-1", "utf-16", "the mark outranks the label, é"),
        *[(label, "utf-8", "café") for label in ("x-unknown", "hex", "punycode", "undefined")],
    ],
)
def test_a_charset_label_means_what_browsers_take_it_to(label, codec, text):
    mail = b"Subject: %b\nContent-Type: text/plain; charset=%b\n" % (
        word(text, codec, label),
        label.encode(),
    )
    mail += b"Content-Transfer-Encoding: BASE64 \n\n" + base64.encodebytes(text.encode(codec))
    assert mail_text(mail) == f"{text}\n{text}"


def test_a_bad_byte_costs_one_character(save):
    body = "Grüße ".encode() + b"\xff" + " schön".encode()
    assert mail_text(b"Content-Type: text/plain; charset=utf-8\n\n" + body) == "Grüße \ufffd schön"
    assert mail_text(b"\n" + body) == "Grüße ÿ schön"
    assert read_table(save(body, "texts/a.txt").parent)["text"][0] == "Grüße ÿ schön"


def test_where_a_charset_comes_from_when_the_part_names_none():
    russian = "привет".encode("koi8-r")
    assert mail_text(HTML + b"<meta charset='koi8-r'>" + russian) == "привет"
    assert mail_text(HTML + b"<meta charset=utf-16>hello") == "hello"
    assert mail_text(b"Subject: %b\n\n%b" % (russian, russian), "koi8-r") == "привет\nпривет"
    for subject in (russian, "привет".encode()):
        mail = b"Subject: %b\nContent-Type: text/plain; charset=koi8-r\n\n" % subject
        assert mail_text(mail) == "привет"


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        (b"=?utf-8?q?caf=C3=A9?=\n free", "café free"),
        (b"free\r\n =?utf-8?q?caf=C3=A9?=", "free café"),
        (b"=?utf-8?q?lot?=\n =?iso-8859-1?q?tery?=", "lottery"),
        (b"=?utf-8?q?caf=C3?= =?utf-8?q?=A9_au_lait?=", "café au lait"),
        ("Åse =?utf-8*fr?q?caf=C3=A9?=".encode(), "Åse café"),
        (b"=?utf-8?b?A?= kept", "=?utf-8?b?A?= kept"),
    ],
)
def test_encoded_words(subject, text):
    assert mail_text(b"Subject: " + subject + b"\n\n") == text


@pytest.mark.parametrize(
    ("mail", "text"),
    [
        (multipart("mixed", HTML + b"<p>The body", b"\nA footer"), "The body\nA footer"),
        (multipart("alternative", b"\nView this in HTML.", HTML + b"The body"), "The body"),
        (multipart("alternative", HTML + b"The body", b"\nView this in HTML."), "The body"),
        (multipart("alternative", b"\nThe body", HTML + b"<img src=a.png>"), "The body"),
        (
            multipart(
                "mixed",
                multipart("alternative", b"\nStub", multipart("related", HTML + b"The body")),
                b"Content-Disposition: attachment\n\nsecret",
                b"Content-Type: image/png\n\npixels",
                b"Content-Type: message/rfc822\n\nSubject: Earlier\nTo: a@example.com\n\nQuoted",
            ),
            "The body\nEarlier\nQuoted",
        ),
        (b"Content-Type: multipart/mixed; boundary=absent\n\nThe body", "The body"),
        (b"Content-Type: text/plain; format=flowed; delsp=yes\n\nlot \ntery", "lottery"),
        (b"\xef\xbb\xbfFrom: <@>, :;\r\n\r\nThe\r\nbody", "<@>, :;\nThe\nbody"),
    ],
)
def test_the_parts_that_are_shown(mail, text):
    assert mail_text(mail) == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<b>wat</b>ches", "watches"),
        ("wa<!-- x -->t<made-up>ch</made-up>&#101;s", "watches"),
        ("wat<span style='color: red; DISPLAY: none'>x<b>y</b></span>ches", "watches"),
        ("<title>t</title><style>p {}</style><script>go()</script><p hidden>a<p>b", "b"),
        ("<table><tr><td>a<td>b</table>c<br>d<div>e</div>f\n g", "a\nb\nc\nd\ne\nf g"),
        ("<p>a</p></body></html>a footer", "a\na footer"),
        ("a <![odd]>b <!--#never closed>c", "a b c"),
        ("<div>" * 5000 + "deep", "deep"),
        ("", ""),
    ],
    ids=lambda value: value[:20],
)
def test_html(html, text):
    assert html_text(html) == text


def test_no_mail_is_refused(monkeypatch):
    deep = b"".join(
        b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (n, n) for n in range(1500)
    )
    assert mail_text(deep + b"\nThe body").endswith("The body")
    whole = b"From: =?utf-8?b?w6k=?= <a@example.com>\n" + multipart(
        "mixed", b"Content-Type: text/html; charset*0*=utf-8''a; charset*1=b\n\n<p>\xe9", b"\nx"
    )
    rng = random.Random(0)
    for _ in range(1000):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[rng.randrange(len(whole))] = rng.choice(b"\0\n\xff\"'*=;?<% 0")
        assert well_formed(text := mail_text(bytes(damaged))) == text
    monkeypatch.setattr(module, "MAX_TEXT", 5)
    assert mail_text(b"Subject: 1234567\n\n") == "12345"


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("envelope", [b"", b"From a@example.com Mon Jan  1 09:00:00 2024\n"])
def test_a_new_field_replaces_forged_ones_and_nothing_else(envelope, end):
    def mail(header):
        return (envelope + header + b"\nX-Mark: in the body \xff").replace(b"\n", end)

    forged = mail(b"x-mark: ham;\n folded\nTo: b@example.com\nX-Mark : ham\n")
    assert with_field(forged, "X-Mark", "spam") == mail(b"X-Mark: spam\nTo: b@example.com\n")
