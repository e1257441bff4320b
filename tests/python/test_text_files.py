"""Indexes, lists, class names and CSV as people save them, and the iterators CSVIter and ResizeIter."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx
from mxcore import _native

FIXTURES = Path("tests/data/records")

SAVED = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "lone CR": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \t\n")).encode(),
    "padded": lambda text: text.replace("\t", " \t\xa0").replace("\n", "  \n ").encode(),
    "joined files": lambda text: b"".join(line.encode("utf-8-sig") for line in text.splitlines(True)),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-16 unmarked": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
}
SAVED_TABLES = SAVED | {
    "header": lambda text: ("first\tsecond\tthird\n" + text).encode(),
    "title and note": lambda text: ("My data\n\n# made in 2019\n" + text).encode(),
    "semicolons": lambda text: ("sep=;\n" + text.replace("\t", ";").replace("\n", ";;\n") + ";;;\n").encode(),
    "commas": lambda text: text.replace("\t", ", ").encode(),
    "spaces": lambda text: text.replace("\t", "   ").encode(),
    "quoted": lambda text: "".join('"' + line.replace("\t", '","') + '"\n' for line in text.splitlines()).encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "file"

    return save


def read_csv(path, width=2, **options):
    return [
        row for batch in mx.io.CSVIter(path, width, batch_size=1, **options) for row in batch.data[0].asnumpy().tolist()
    ]


def read_list(path):
    ids, paths, labels, lengths = _native.image_list_load(path)
    return ids, memoryview(labels).tolist(), memoryview(lengths).tolist(), paths


def read_index(path):
    return dict(mx.recordio.MXIndexedRecordIO(path, FIXTURES / "plain.rec", "r").idx)


@pytest.mark.parametrize("form", SAVED_TABLES)
def test_tables_read_the_same_however_they_are_saved(saved, form):
    save = SAVED_TABLES[form]
    assert read_index(saved(save("12\t0\n3\t8\n"))) == {12: 0, 3: 8}
    assert read_csv(saved(save("1.5\t-2\n+3\t4E1\n"))) == [[1.5, -2], [3, 40]]
    listed = read_list(saved(save("10\t1.000000\t2\tcafé 🙂/a 1.JPG\n5\t0.5\t3\tb.png\n")))
    assert listed == (["10", "5"], [1, 2, 0.5, 3], [2, 2], ["café 🙂/a 1.JPG", "b.png"])


@pytest.mark.parametrize("form", SAVED)
def test_class_names_read_the_same_however_they_are_saved(saved, form):
    names = _native.class_names_load(saved(SAVED[form]('<none>\n"tench, Tinca tinca"\n猫 🙂\n12" record\n7\n')))
    assert names == ["<none>", "tench, Tinca tinca", "猫 🙂", '12" record', "7"]


@pytest.mark.parametrize("first", ["<=50K", "[PAD]", "[0, 10)", "{blank}"])
def test_the_first_class_name_may_begin_with_a_bracket(saved, first):
    assert _native.class_names_load(saved(f"{first}\nother\n")) == [first, "other"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_and_letters_that_straddle_the_readers_buffer(saved, encoding):
    for shift in range(6):
        text = "x" * shift + "🙂\r\n" * 25_000 + "y" * 70_000 + "\r\n"
        assert _native.class_names_load(saved(text.encode(encoding))) == text.split()
        with pytest.raises(mx.MXNetError, match="line 25001: "):
            read_index(saved(("0" * shift + "1\t0\r\n" * 25_000 + "x\r\n").encode(encoding)))


def test_numbers_as_other_tools_write_them(saved):
    assert read_csv(saved("a;b\n1,234;-0,5\n")) == [[np.float32(1.234), -0.5]]
    assert read_csv(saved("\u22121,5;25E\u22122\n")) == [[-1.5, 0.25]]
    assert read_csv(saved("9007199254740993,1e3\n"), dtype="int64") == [[2**53 + 1, 1000]]
    assert read_index(saved("007\t0\n8.0\t8.0\n")) == {7: 0, 8: 8}
    assert read_list(saved("1\t3,000000\ta, b; c.jpg\n")) == (["1"], [3], [1], ["a, b; c.jpg"])


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_csv, "1,2\n\n3\n", r"line 3: it has 1 values, expected 2"),
        (read_csv, "1,2\n,4\n", "line 2: column 1 is empty"),
        (read_csv, "NA,NA\n1,2\n", 'line 1: column 1 is "NA"'),
        (read_csv, "#DIV/0!,#NAME?\n1,2\n", 'line 1: column 1 is "#DIV/0!"'),
        (read_csv, "1,2\nx,y\n", 'line 2: column 1 is "x"'),
        (read_csv, "label,0\n1,2\n", "line 1: .* only if it has no numbers"),
        (read_csv, '1,2\n"1,234",5\n', 'line 2: the comma of "1,234" may mark decimals or thousands'),
        (read_csv, "1.234;2\n3,5;4\n", 'line 1 has a number with a point, and line 2 has "3,5"'),
        (read_csv, "1,1e60\n", "column 2 is 1e60, which float32 cannot hold"),
        (read_csv, "a,b\n", "has no lines of numbers"),
        (read_csv, b"PK\x03\x04\0\0", "it is a zip archive"),
        (read_index, "0\t0\n1\t2\ta.jpg\n", "line 2: expected a key and an offset"),
        (read_index, "0\t1.2E+11\n", "line 1: expected a key and an offset"),
        (read_index, b"\x0a\x23\xd7\xce\0\0\0\0", "it is a RecordIO file"),
        (read_list, "0\t1\ta.jpg\n1\tb.jpg\n", "line 2: expected an id, a label and a path"),
        (read_list, "0\tcat\ta.jpg\n", 'line 1: the label "cat" is not a number'),
        (read_list, "0\t25130987\ta.jpg\n", "line 1: the label 25130987 would become 25130988"),
        (read_list, "4\t1\ta.jpg\n5\t1\tb.jpg\n4\t1\tc.jpg\n", "line 3: the id 4 is that of line 1 too"),
        (read_list, "0 1 a.jpg\n1 1 2 cats.jpg\n", "line 2: .* separate the fields with tabs"),
        (_native.class_names_load, "tea\ncafé\n".encode("cp1252"), "line 2: .* is not UTF-8"),
        (_native.class_names_load, "<!DOCTYPE html>\n", "it is an HTML"),
        (_native.class_names_load, "['tench',\n 'goldfish']\n", "it is JSON"),
        (_native.class_names_load, '[ "tench",\n "goldfish" ]\n', "it is JSON"),
        (_native.class_names_load, '[{"id": 0},\n {"id": 1}]\n', "it is JSON"),
        (_native.class_names_load, "{0: 'tench', 1: 'goldfish'}\n", "it is JSON"),
    ],
)
def test_what_is_wrong_or_in_doubt_is_named(saved, read, content, message):
    with pytest.raises(mx.MXNetError, match=f'file".*{message}'):
        read(saved(content))


def test_the_iterators_give_what_mxnets_do(tmp_path):
    first_epochs = runpy.run_path(str(FIXTURES / "make.py"))["first_epochs"]
    assert first_epochs(mx, tmp_path) == json.loads((FIXTURES / "epochs.json").read_text())


def test_a_folder_of_csv_files_is_shuffled_and_sharded(tmp_path):
    for part in range(2):
        (tmp_path / f"part-{part}").write_text("value\n" + "".join(f"{part * 10 + row}\n" for row in range(10)))
    (tmp_path / "_SUCCESS").write_text("1,2,3")
    rows = [[row] for row in range(20)]
    assert read_csv(tmp_path, 1) == rows
    first, second = (read_csv(tmp_path, 1, shuffle=True, seed=1, num_parts=2, part_index=part) for part in range(2))
    assert sorted(first + second) == rows
    assert first != sorted(first)
    with pytest.raises(mx.MXNetError, match=r"has 20 samples, but .*part-0\" has 10 labels"):
        read_csv(tmp_path, 1, label_csv=tmp_path / "part-0")


@pytest.mark.parametrize(("reset_internal", "second"), [(True, [0, 1]), (False, [2, 0])])
def test_where_a_resized_epoch_starts(reset_internal, second):
    resized = mx.io.ResizeIter(mx.io.NDArrayIter(np.arange(3)), 2, reset_internal)
    assert [batch.data[0].asscalar() for batch in resized] == [0, 1]
    resized.reset()
    assert [batch.data[0].asscalar() for batch in resized] == second
