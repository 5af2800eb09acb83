"""A small file that claims or unpacks to a huge size is refused under a cap on memory and time."""

import gzip

import pytest

from support.capped import refusal
from support.files import saved

ROWS = "time,t\n" + "2026-06-14 00:00:00,1.5\n" * 30_000


@pytest.mark.parametrize("top", ["", ROWS], ids=["first", "after many rows"])
def test_a_line_of_gigabytes_is_refused(tmp_path, top):
    content = gzip.compress(top.encode()) + gzip.compress(b"1" * 10**7) * 150
    message = refusal("train", saved(tmp_path, content, "a.csv.gz"), "-o", tmp_path / "m")
    assert "a line of over 4,000,000 characters" in message


def test_a_quote_that_swallows_gigabytes_is_refused(tmp_path):
    lines = gzip.compress((b"1" * 9999 + b"\n") * 1000)
    content = gzip.compress(f'{ROWS}2026-06-14 00:00:00,"'.encode()) + lines * 150
    message = refusal("train", saved(tmp_path, content, "a.csv.gz"), "-o", tmp_path / "m")
    assert "a quote is not closed" in message


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("a 1 250 99999999999\na.dat 16", "holds 500 of the 99,999,999,999 samples"),
        ("a 1 250 400000000\na.dat 16", "holds 500 of the 400,000,000 samples"),
        ("a/2 1 250 0\nb 500\n~ 99999999999", "over 500,000,000 values"),
    ],
    ids=["far", "within the limit", "in a gap"],
)
def test_a_wfdb_header_that_overstates_its_length_is_refused(tmp_path, header, cause):
    saved(tmp_path, bytes(1000), "a.dat")
    saved(tmp_path, "b 1 250 500\na.dat 16", "b.hea")
    path = saved(tmp_path, header, "a.hea")
    assert cause in refusal("train", path, "--kind", "ecg", "-o", tmp_path / "m")
