"""What the command line says of a filter policy that it cannot send as it was written."""

import pytest

REPEATED = '{"sku": [{"prefix": "EU-"}], "sku": [{"anything-but": ["EU-TEST"]}]}'


@pytest.mark.parametrize(
    "command",
    [
        ["subscriptions", "create", "orders", "--filter"],
        ["subscriptions", "update", "sub_1", "--filter"],
        ["subscriptions", "test-filter"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(
    "policy", [REPEATED, f'{{"$or": [{{"a": [1]}}, {REPEATED}]}}'], ids=["top", "nested"]
)
def test_repeated_key_is_refused_by_name(cli, command, policy):
    result = cli(*command, policy)
    assert result.exit_code == 2
    assert "the key 'sku' is given more than once" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "policy.json is empty"),
        (b"\xef\xbb\xbf \r\n", "policy.json is empty"),
        (b'// Europe only\n{"a": [1]}', "policy.json has a comment on line 1"),
        ('{\n"a": [1] # one\n}'.encode("utf-16"), "policy.json has a comment on line 2"),
        (b'{\n"a": [1],\n/* "b": [2] */}', "policy.json has a comment on line 3"),
        (b'{"a": ["http://a/#b"]', "not valid JSON"),
    ],
)
def test_unreadable_policy_file_names_the_cause(cli, tmp_path, monkeypatch, content, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.json").write_bytes(content)
    result = cli("subscriptions", "create", "orders", "--filter", "@policy.json")
    assert result.exit_code == 2
    assert cause in result.stderr
