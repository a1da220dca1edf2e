"""An error about a file names its cure as Python's keyword."""

import re

import bloomgate as bg
import pytest


@pytest.mark.parametrize(
    ("name", "content", "cure"),
    [
        ("a.txt", b"caf\xe9\n", "with encoding=, such as latin1 (skip_bad_rows=True sets such rows aside)"),
        ("a.txt", "one\n".encode("utf-16-le"), 'pass encoding="utf-16le"'),
        ("a.csv", b'a,b\n1,"x\n', 'pass quoting="none"'),
        ("a.csv", b"a,b\n1,x\n2,y,z\n", "pass delimiter= if"),
        ("a.csv", b"a,b;c\n1,2;3\n", "choose with delimiter="),
        ("a.csv", b"PAR1\x15\x04\x15\x04", 'pass format="parquet"'),
        ("a.json", b'[{"a":1}] [{"a":2}]', 'pass format="jsonl"'),
    ],
)
def test_a_file_that_cannot_be_read(write, name, content, cure):
    with pytest.raises(bg.DataError, match=re.escape(cure)):
        bg.inspect(write(name, content))


def test_a_folder_with_no_data_files(write):
    with pytest.raises(bg.DataError, match="pass files=True"):
        bg.inspect(write("images/a.png", b"").parent)
