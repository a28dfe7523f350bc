import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fanlog import Draft
from fanlog.bulk import jsonfile
from fanlog.bulk.csvfile import CsvOptions
from fanlog.bulk.drafts import Layout, Located, read_drafts
from fanlog.bulk.upload import batches
from fanlog.errors import BadFile

CSV = 'order,region,customer\n1,eu,Zoë\n2,us,"Acme, Inc."\n3,eu,\n'
ROWS = [
    Draft('{"order":"1","region":"eu","customer":"Zoë"}'),
    Draft('{"order":"2","region":"us","customer":"Acme, Inc."}'),
    Draft('{"order":"3","region":"eu","customer":""}'),
]


def read(content, **layout):
    data = content if isinstance(content, bytes) else content.encode()
    return [message.draft for message in read_drafts(io.BytesIO(data), Layout(**layout))]


SAVED_AS = {
    "clean": CSV,
    "byte-order mark": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.encode("utf-16"),
    "UTF-16 unmarked": CSV.encode("utf-16-be"),
    "UTF-32": CSV.encode("utf-32"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no final newline": CSV.rstrip(),
    "semicolons": "order;region;customer\n1;eu;Zoë\n2;us;Acme, Inc.\n3;eu;\n",
    "tabs": "order\tregion\tcustomer\n1\teu\tZoë\n2\tus\tAcme, Inc.\n3\teu\t\n",
    "separator hint": "sep=,\n" + CSV,
    "blank rows": "\n" + CSV.replace("\n", "\n\n,,\n"),
    "title": "Orders for March\n\n" + CSV,
    "padded title": "Orders for March,,\n,,\n" + CSV,
    "capitals": CSV.replace("order,region", "ORDER,Region"),
    "spaces": CSV.replace("1,eu,", " 1 , eu , "),
    "empty last column": CSV.replace("\n", ",\n"),
    "joined exports": CSV.replace("3,eu", "\ufefforder,region,customer\n3,eu"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_csv_reads_the_same_however_it_was_saved(content):
    assert read(content) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        '{"b":1.50,"a":12345678901234567890123}\n"text"\n',
        '\ufeff\r\n{ "b": 1.50,\r\n  "a": 12345678901234567890123 }\r\n\r\n"text"',
        '[\n {"b": 1.50, "a": 12345678901234567890123},\n "text"\n]\n'.encode("utf-16"),
    ],
)
def test_json_keeps_its_order_and_its_numbers_as_written(content):
    assert read(content) == [Draft('{"b":1.50,"a":12345678901234567890123}'), Draft("text")]


def test_entries_with_a_body_are_messages():
    expected = [Draft(" hi ", "s", {"region": "eu"}, "g")]
    assert read('Body,Subject,Group ID,Region,Note\n" hi ",s,g,eu,\n') == expected
    assert (
        read('{"body":" hi ","subject":"s","groupId":"g","attributes":{"region":"eu"},"offset":3}')
        == expected
    )
    assert read('{"body":"AP8=","bodyEncoding":"base64"}') == [Draft(b"\x00\xff")]
    assert read('{"body":"hi"}', shape="bodies") == [Draft('{"body":"hi"}')]


def test_fields_become_attributes_under_the_name_that_was_asked_for():
    [draft] = read(
        "Order Id;Amount\n007;1.234,50\n",
        attribute_fields=["orderId", "amount"],
        number_fields=["amount"],
        decimal_mark=",",
        defaults=Draft("", attributes={"source": "export"}),
    )
    assert draft.body == '{"order id":"007","amount":1234.50}'
    assert draft.attributes == {"source": "export", "orderId": "007", "amount": 1234.5}


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        (CSV.encode("cp1252"), {}, "Line 2: the text is not UTF-8.*--encoding"),
        (b"PK\x03\x04...", {}, "workbook"),
        (CSV + "4,eu\n", {}, "Line 5: the row ends before the column 'customer'"),
        (CSV + "4,eu,Acme, Inc.\n", {}, "Line 5: cell 4 holds 'Inc.'"),
        (CSV + '4,eu,"open\n5,eu,x\n', {}, "Line 5: a quote"),
        ("body\nhello, world\nbye, now\n", {}, "Line 2: cell 2"),
        ("1,eu\n2,us\n", {}, "Line 1: '1' looks like data"),
        ("a,A\nx,y\n", {}, "Line 1: two columns are named 'a'"),
        (CSV, {"attribute_fields": ["regoin"]}, "Line 2: there is no field 'regoin'.*order, region"),
        ("n,m\n1.234,x\n", {"number_fields": ["n"]}, "Line 2: .*could be thousands"),
        ("n,m\n1.5,x\n", {"number_fields": ["n"], "decimal_mark": ","}, "Line 2: .*not a plain number"),
        ("n,m\nn/a,x\n", {"number_fields": ["n"]}, "Line 2: n is 'n/a', which is not a number.*empty"),
        ("n,m\n$5,x\n", {"number_fields": ["n"]}, "Line 2: .*not a plain number$"),
        ("n,m\n007,x\n", {"number_fields": ["n"]}, "Line 2: .*not a plain number$"),
        ('n,m\n"1.234,5",x\n', {"number_fields": ["n"]}, "Line 2: .*state --decimal-mark"),
        ('{"a":1}\n\n{"a":}\n', {}, "Line 3: not valid JSON"),
        ('# export\n{"a":1}\n', {}, "Line 1: not valid JSON"),
        ('{"a":1}\n{"a":NaN}\n', {}, "Line 2: NaN"),
        ('{"a":1,"a":2}', {}, "Line 1: the field 'a' appears twice"),
        ('{"a":"\\ud800"}', {}, "Line 1: .*surrogate"),
        ("[" * 100_000, {}, "nested too deeply"),
        ("[1,\n2", {}, "Line 2: the file ends"),
        ("[1]\n[2]\n", {}, "Line 2: .*--format jsonl"),
        ('{"body":"a"}\n{"bdoy":"a"}', {}, "Line 2: this entry has no `body`"),
        ('{"bdoy":"a"}\n{"body":"a"}', {}, "Line 2: this entry has a `body`, and the first has none"),
        ('{"body":"a","atributes":{}}', {}, "'atributes' is not a field"),
        ('{"body":"a","attributes":{"a":{}}}', {}, "'a' is nested"),
        (json.dumps({"body": "é" * 131_073}), {}, "262,146 bytes"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_file_names_the_line_and_the_cause(content, layout, message):
    with pytest.raises(BadFile, match=message):
        read(content, **layout)


def test_options_settle_what_cannot_be_inferred():
    assert read(CSV.encode("cp1252"), encoding="cp1252") == ROWS
    assert read("made,by,someone\n" + CSV, csv=CsvOptions(header_line=2)) == ROWS
    assert read("Name,2026\nx,y\n", csv=CsvOptions(header_line=1, keep_case=True)) == [
        Draft('{"Name":"x","2026":"y"}')
    ]


def test_values_and_line_numbers_survive_buffer_boundaries(monkeypatch):
    monkeypatch.setattr(jsonfile, "MAX_RECORD_CHARACTERS", 20)
    text = json.dumps([{"n": n} for n in range(200)], indent=1)
    entries = list(jsonfile.read_json_array(iter(text)))
    assert [(line, bytes(value["n"])) for line, value in entries] == [
        (2 + 3 * n, b"%d" % n) for n in range(200)
    ]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*'{}[]",;:\n\t\\ 1a\x00é', "body", "attributes", "null"])), st.booleans())
def test_any_text_is_read_or_explained(pieces, as_utf16):
    try:
        drafts = read("".join(pieces).encode("utf-16" if as_utf16 else "utf-8"))
    except BadFile as error:
        drafts = [Draft(str(error))]
    assert all(isinstance(draft.body, str) for draft in drafts)


def test_batches_are_cut_by_count_and_by_bytes():
    def sizes(bodies):
        return [len(batch) for batch in batches(Located(1, Draft(body)) for body in bodies)]

    assert sizes(["x"] * 25) == [10, 10, 5]
    assert sizes(["é" * 65_536, "x" * 131_072, "x"]) == [2, 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_outranks_a_stated_encoding(encoding):
    assert read(CSV.encode(encoding), encoding="cp1252") == ROWS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text", ["Имя,body\nx,café\n", "一覧,body\nx,y\n", "姓名,电话,内容\n" + "张三,李四,你好\n" * 3]
)
def test_unmarked_utf16_may_open_in_any_script(text, encoding):
    assert read(text.encode(encoding)) == read(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_few_nuls_do_not_make_a_file_utf16(encoding):
    body = "a\0b\0c\0" + "d" * 30
    assert read(f"body\n{body}\n".encode(encoding)) == [Draft(body)]
