"""When two rows are the same."""

import itertools

import pytest


@pytest.mark.parametrize(
    ("first", "second", "flags", "same"),
    [
        ('{"a":"sun","b":"day"}', '{"a":"sund","b":"ay"}', ["-f", "a,b"], False),
        ('{"a":"x\\u001f","b":"y"}', '{"a":"x","b":"\\u001fy"}', ["-f", "a,b"], False),
        ('{"a":true}', '{"a":1}', [], False),
        ('{"a":null,"b":1}', '{"a":"null","b":1}', [], False),
        ('{"a":null,"b":1}', '{"b":1}', [], True),
        ('{"a":"","b":1}', '{"b":1}', [], False),
        ('{"a":" ","b":1}', '{"b":1}', ["--normalize"], True),
        ('{"a":"7"}', '{"a":7.0}', [], True),
        ('{"a":"\\u00e9"}', '{"a":"é"}', [], True),
        ('{"a":9007199254740993}', '{"a":9007199254740992}', ["--normalize"], False),
        ('{"a":["x"]}', '{"a":"x"}', [], False),
        ('{"a":1,"A":2}', '{"a":2,"A":1}', [], False),
        ('{"m":[{"r":"u","c":"hi"},{"r":"b","c":"yo"}]}', '{"m":[{"c":"hi","r":"u"},{"c":"yo","r":"b"}]}', [], True),
        ('{"m":[{"r":"u","c":"hi"},{"r":"b","c":"yo"}]}', '{"m":[{"r":"b","c":"yo"},{"r":"u","c":"hi"}]}', [], False),
        ('{"m":[{"c":"hi"},{"c":"yo"}]}', '{"m":[{"c":"hi"},{"c":"no"}]}', ["-f", "m.0.c"], True),
        ('{"m":[{"c":"hi","r":1}]}', '{"m":[{"c":"HI","r":2}]}', ["-f", "M.C", "--normalize"], True),
        ('{"a.b":1,"a":{"b":1}}', '{"a.b":2,"a":{"b":1}}', ["-f", "a.b"], False),
        ('{"a":1,"b":2}', '{"b":3,"a":1}', ["-f", "1"], True),
        ('{"u":"HTTP://A.org:80/x?utm_id=1#top"}', '{"u":"http://a.org/x"}', ["--normalize=url"], True),
        ('{"u":"http://a.org/X"}', '{"u":"http://a.org/x"}', ["--normalize=url"], False),
        ('{"a":" ","b":1}', '{"a":" ","b":1}', ["-f", "a"], False),
    ],
)
def test_pairs(cli, write, first, second, flags, same):
    assert cli("prep", write("a.jsonl", f"{first}\n{second}\n"), "--dry-run", *flags)["dropped"] == same


def test_order_does_not_change_how_many_are_kept(cli):
    for order in itertools.permutations([b"Red fox", b"red fox", b"Tall oak"]):
        assert cli("dedupe", "--normalize", stdin=b"\n".join(order))["kept"] == 2
