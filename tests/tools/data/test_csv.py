"""CSV as people save it gives a clean file's numbers, or says what is wrong and where."""

import csv
import gzip
import pickle

import numpy as np
import pytest

import croton as ct

CLEAN = "x,größe,y\n1.5,-2,0\n1234.25,3e-2,1\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VALUES = [[1.5, -2, 0], [1234.25, 0.03, 1]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return ct.data.read_csv(tmp_path / "t.csv", **options)

    return read


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": 'x,größe,y\n"1,5",-2,0\n"1234,25",3e-2,1\n',
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "spaces and tabs": CLEAN.replace(",", "\t", 1).replace(",", " "),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"x", "größe","y"\n"1.5","-2","0"\n"1234.25","3e-2","1"\n',
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Results\n" + CLEAN,
    "padded title": "Results, spring 2024;;\r\n;;\r\n" + EUROPEAN,
    "title with commas": "Results, spring, Paris\n" + CLEAN,
    "title with quotes": '"Final" results for 5" disks\n' + CLEAN,
    "details": "Samples,2\nOperator,none\n\n" + CLEAN,
    "group names": "Inputs,,Label\n" + CLEAN,
    "comments": "# made on day 3, by script\n#second\n" + CLEAN.replace("0\n", "0\n# more\n"),
    "header in a comment": "# made today\n# " + CLEAN,
    "header in a comment, with spaces": "# " + CLEAN.replace(",", " "),
    "header in a comment, with quotes": CLEAN.replace("x,größe", '## "x","größe"'),
    "numbered rows": "#,x,größe,y\n1,1.5,-2,0\n2,1234.25,3e-2,1\n",
    "separator line": "sep=;\n" + EUROPEAN,
    "signs and words": "x,größe,y\n+1.5,\u22122,FALSE\n1234.25,.03,True\n",
    "row labels": ",x,größe,y\n0,1.5,-2,0\n1,1234.25,3e-2,1\n",
    "skipped columns": '#id,x,#note,größe,y,#end\n#1,1.5,"a;""b"",\n7",-2,0,z\n'
    "# 2,1234.25,,3e-2,1\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_the_same_table(read, form):
    table = read(SAVED[form])
    assert table.names == ["x", "größe", "y"] and table.values.tolist() == VALUES


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "cp1252"])
def test_another_encoding_must_be_named(read, encoding):
    content = CLEAN.replace(",", "\t").encode(encoding)
    table = read(content, encoding=encoding)
    assert table.names == ["x", "größe", "y"] and table.values.tolist() == VALUES
    with pytest.raises(ct.FormatError, match=r":1: .* not utf-8 text: give encoding="):
        read(content)
    with pytest.raises(ct.Error, match="no encoding 'runes'"):
        read(content, encoding="runes")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_random_tables_from_pythons_writer(tmp_path, rng, separator, quoting):
    for decimal in ".,":
        values = rng.normal(size=(80, 3)) * 10.0 ** rng.integers(-300, 300, (80, 3))
        with open(tmp_path / "t.csv", "w", newline="") as file:
            writer = csv.writer(file, delimiter=separator, quoting=quoting)
            writer.writerow(["a", "b", "c", "#note"])
            for row in values.tolist():
                note = "".join(rng.choice(list('a1 ,;"\n\t#'), 6))
                writer.writerow([*(repr(x).replace(".", decimal) for x in row), note])
        np.testing.assert_array_equal(ct.data.read_csv(tmp_path / "t.csv"), values)


@pytest.mark.parametrize(
    ("content", "options", "names", "values"),
    [
        ("1,5\n2,5\n", {}, ["0", "1"], [[1, 5], [2, 5]]),
        ("1,5;2,5\n", {}, ["0", "1"], [[1.5, 2.5]]),
        ("Title\n1.5,2\n", {}, ["0", "1"], [[1.5, 2]]),
        ("Title\nx\n1\n2\n", {}, ["x"], [[1], [2]]),
        ("a;b\n1,234;2\n", {}, ["a", "b"], [[1.234, 2]]),
        ("a;b\n1.234;2\n", {"decimal": ","}, ["a", "b"], [[1234, 2]]),
        ("a;b\n1.234;1.000,5\n", {}, ["a", "b"], [[1234, 1000.5]]),
        ("x\n1,5\n", {"separator": ";"}, ["x"], [[1.5]]),
        ("0,1\n2,3\n", {"header": True}, ["0", "1"], [[2, 3]]),
        ("0,1\n2,3\n", {"header": False}, ["0", "1"], [[0, 1], [2, 3]]),
        (",0,1\n0,5,6\n1,7,\n", {"missing": -1}, ["0", "1"], [[5, 6], [7, -1]]),
        ("0,1,y\n5,6,7\n", {"columns": ["1"]}, ["1"], [[6]]),
        ("0,2\n1,3\n4.5,5\n", {}, ["0", "1"], [[0, 2], [1, 3], [4.5, 5]]),
        ("0.0,1.0\n2.5,3.5\n", {}, ["0", "1"], [[0, 1], [2.5, 3.5]]),
        ("# a b\n0 1\n2 3\n", {}, ["a", "b"], [[0, 1], [2, 3]]),
        ("# made by hand\n1.5 2\n", {}, ["0", "1"], [[1.5, 2]]),
        ("# a b\n1.5 2 \n", {"missing": -1}, ["a", "b"], [[1.5, 2]]),
        ("a b\n# first day\n1.5 2\n", {}, ["a", "b"], [[1.5, 2]]),
        ("# name,a\nAda,2\n", {}, ["a"], [[2]]),
        ("#rooms,a\n3,2\n", {"columns": ["#rooms", "a"]}, ["#rooms", "a"], [[3, 2]]),
        ("#id,a\n3,2\n", {"columns": ["a"]}, ["a"], [[2]]),
        ("a,#note\n1,2\n3,late\n", {}, ["a"], [[1], [3]]),
        ('a,#note\n1,5" disk\n3,8" disk\n', {}, ["a"], [[1], [3]]),
        ("a,#note\n1,\n3,NA\n", {}, ["a"], [[1], [3]]),
        ("#n,a\np,1\n,\nTotal,1\n,\n", {"skip_footer": 1, "missing": 0}, ["a"], [[1], [0]]),
        ("a,b\nm,s\n2,3\n", {"skip_rows": 2, "names": ["a", "b"]}, ["a", "b"], [[2, 3]]),
        ("a,b,#c\n1,word,3\n", {"columns": ["#c", "A"]}, ["#c", "a"], [[3, 1]]),
        ("a,b\n,NA\n1,inf\n", {"missing": -1}, ["a", "b"], [[-1, -1], [1, np.inf]]),
        ("#n,a\np,1\nTotal,1\n", {"skip_footer": 1}, ["a"], [[1]]),
        ("a,b\n9007199254740993,2.0\n", {"dtype": "int64"}, ["a", "b"], [[2**53 + 1, 2]]),
        ('"a""b"\n1e-400\n', {}, ['a"b'], [[0]]),
    ],
)
def test_options_and_small_tables(read, content, options, names, values):
    table = read(content, **options)
    assert table.names == names and table.values.tolist() == values


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n1,2\n\n3\n", {}, ":4: the row has 1 cell separated by ',', but the table has 2"),
        ("a,b\n1\n2,3\n4,5\n", {}, ":2: the row has 1 cell"),
        ("a,b\n1,2\n3,4,5\n", {}, ":3: the row has 3 cells"),
        ("a,b\n1,5,2,5\n", {}, ":2: the row has 4 cells"),
        ("a,b\r\n1,2\r\n3,\r\n", {}, ":3: column 'b' has no value"),
        ("a,b\n1,2\n#DIV/0!,3\n", {}, ":3: column 'a' holds '#DIV/0!', which is not a number"),
        ("a,b\n1,2\na,b\n3,4\n", {}, ":3: column 'a' holds 'a'"),
        ("a,b\n1,cat\n", {}, ":2: column 'b' holds 'cat'.*'#'"),
        ("a,b\n1 kg,2 kg\n", {}, ":2: column 'a' holds '1 kg'"),
        ("about 1,2\n3,4\n", {}, ":1: column '0' holds 'about 1'.*header=True"),
        ("a,b\n1,0x10\n", {}, ":2: .*not a number"),
        ("a,b\n1,+-2\n", {}, ":2: .*not a number"),
        ('a,#b\n1,"two\nlines"\nx,y\n', {}, ":4: column 'a'"),
        ('a,b\n1,2\n3,"4\n5,6\n', {}, ":3: a quote is never closed"),
        ('a,b\n1,2\n3,"4"5\n', {}, ":3: there is text after a closing quote"),
        ("a;b\n1.234;2\n", {}, ":2: '1.234' may have a decimal mark or a thousands mark"),
        ("a\tb\n1,234\t2\n", {}, ":2: '1,234' may have"),
        ("a;b\n0,5;2\n1.234;2\n", {}, ":3: '1.234' may have"),
        ("a;b\n0,5;2\n1.5;2\n", {}, ":3: '1.5' needs '.' as the decimal mark, but '0,5' on line 2"),
        ("a;b\n1.5;2\n", {"decimal": ","}, ":2: .*the decimal mark is ','"),
        ("x\n1,5\n2,25\n", {}, ":1: 'x' may name one column with decimal commas"),
        ("x\n1,5 \n", {}, ":1: 'x' may name one column"),
        ("a,b\nm,s\n1,2\n", {}, ":2: either this line or line 1 may name the columns"),
        ("#n,a\np,1\nTotal,1\n", {}, ":3: the last row says 'Total'"),
        ("#n,a\np,1\nTotal,1\n,\n", {"missing": 0}, ":3: the last row says 'Total'"),
        ("0,1,2\n0.5,1.5,2.5\n", {}, ":1: this line may be data, or name.*header=True"),
        ("0;1\n7;8\n", {}, ":1: this line may be data"),
        ("0\n0.25\n", {}, ":1: this line may be data"),
        ("# seed 3\n0,1\n7,8\n", {}, ":2: this line may be data.*skip_rows=1"),
        ("2023,2024\n0.5,1.5\n2.5,-3.5\n", {}, ":1: this line may be data"),
        ("#rooms,price\n3,100\n", {}, ":1: column '#rooms' holds numbers.*columns="),
        ("#rooms,price\n3,100\nmany,900\n4,200\n", {}, ":1: column '#rooms' holds numbers"),
        ("# a,b\n#DIV/0!,1\n2,3\n", {}, ":2: column 'a' holds '#DIV/0!'"),
        ("area,# baths\n80,\n90,2\n", {}, ":1: column '# baths' holds numbers"),
        ("a,,c\n1,2,3\n", {}, ":2: column 2 holds '2', but has no name"),
        ("a,b\n", {}, ":1: no row of numbers follows"),
        ("\n\n", {}, "' has no rows"),
        ("#a,#b\n1,2\n", {}, ":1: every column is skipped"),
        ("a,b\n1,2\n", {"columns": ["c"]}, ":1: no column is named 'c': there are 'a', 'b'"),
        ("a,a\n1,2\n", {"columns": ["a"]}, ":1: columns 1 and 2 are both named 'a'"),
        ("a\n1e39\n", {"dtype": "float32"}, ":2: .*float32 cannot hold"),
        ("a\n1e999\n", {}, ":2: .*float64 cannot hold"),
        ("a\n256\n", {"dtype": "uint8"}, ":2: .*uint8 cannot hold"),
        ("a\n0.5\n", {"dtype": "int64"}, ":2: .*int64 cannot hold"),
        ("a\n1\n2\0\n", {}, ":3: there is a NUL byte"),
        (b"PK\x03\x04...", {}, "' is a workbook"),
        ("a\n1\n2\n", {"max_bytes": 5}, "' holds more than the limit of 5 bytes"),
        ("a\n1\n2\n", {"max_bytes": 15}, "' needs 16 bytes"),
    ],
)
def test_a_message_names_the_file_the_line_and_the_cause(read, content, options, message):
    with pytest.raises(ct.FormatError, match=r"t\.csv" + message):
        read(content, **options)


def test_columns_by_name_as_in_nnabla(read):
    table = read("x__1,y:label,x__0:first,z__0\n1,2,3,4\n5,6,7,8\n", dtype="float32")
    assert table["x"].tolist() == [[3, 1], [7, 5]] and table["x"].dtype == np.float32
    assert table["y"].tolist() == [2, 6] and table["z"].tolist() == [[4], [8]]
    assert pickle.loads(pickle.dumps(table))[["y", "x"]].tolist() == [[2, 3, 1], [6, 7, 5]]
    with pytest.raises(ct.FormatError, match="one column named 'x__1'"):
        read("x__0,x__2\n1,2\n")["x"]


def test_a_missing_value_in_a_single_column_is_no_blank_row(read):
    text = 'y\n""\n1\n\n""\n2\n'
    assert read(text, missing=-1)["y"].tolist() == [-1, 1, -1, 2]
    with pytest.raises(ct.FormatError, match=":2: column 'y' has no value"):
        read(text)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("header", ["a,b\n", ""])
def test_a_row_of_missing_values_keeps_its_place(read, separator, header):
    text = (header + ',\n1,2\n\n"",""\n3,4\n,\n').replace(",", separator)
    assert read(text, missing=9).values.tolist() == [[9, 9], [1, 2], [9, 9], [3, 4], [9, 9]]


@pytest.mark.parametrize("separator", " ,;\t")
@pytest.mark.parametrize("names", [["y"], ["a", "b"], ["a", "b", "c"]])
def test_a_header_as_savetxt_writes_it(tmp_path, rng, separator, names):
    values = rng.normal(size=(4, len(names)))
    header = "Run of Monday\n" + separator.join(names)
    np.savetxt(tmp_path / "t.csv", values, delimiter=separator, header=header, footer="end")
    table = ct.data.read_csv(tmp_path / "t.csv")
    assert table.names == names and table.values.tolist() == values.tolist()


@pytest.mark.parametrize("comment", ["a,b", "data"])
def test_a_comment_between_spaces_costs_no_column(read, comment):
    assert read(f"# {comment}\n1 2\n3 4\n".encode()).values.tolist() == [[1, 2], [3, 4]]


def test_the_header_of_joined_frames_is_not_taken_for_data(read):
    with pytest.raises(ct.FormatError, match="header=True"):
        read(b"0,1,0\n.5,.6,1\n.7,.8,0\n")


def test_damaged_text_never_crashes(read, rng):
    refused = 0
    for _ in range(600):
        text = bytearray(SAVED["skipped columns"].encode())
        for at in rng.integers(0, len(text), 3):
            text[at] = rng.choice(list(b'",;\t\n\r #.\xff1'))
        try:
            table = read(bytes(text))
            assert table.values.shape[1] == len(table.names)
        except ct.FormatError:
            refused += 1
    assert 0 < refused < 600
