"""Gates that earlier releases left in Redis open whole."""

import base64
import json
from pathlib import Path

import bloomgate as bg
import pytest
from redis_servers import change_state, end_leases, keys, state_key

GOLDEN = Path(__file__).parent.parent / "golden"


def restore(server, file_name):
    """Loads a golden file, which has the `DUMP` of each key."""
    for key, dump in json.loads((GOLDEN / file_name).read_text()).items():
        server("RESTORE", key, 0, base64.b64decode(dump))
    return server


@pytest.fixture
def claims(start):
    """A server whose gates have keys 0 to 99 as final, and keys 100 to 149 as claims of a killed worker `w`."""
    return restore(start(), "redis-v1-claims.json")


@pytest.mark.parametrize("kind", [bg.BloomGate, bg.ExactSetGate])
def test_gates_of_format_1_still_open(start, layout, kind):
    server = restore(start(), "redis-v1.json")
    gate = kind(store=server.url, name=f"{layout}-{kind.__name__}", must_exist=True)
    assert gate.offer_many([*keys(150), "released", "new"]) == [False] * 150 + [True, True]


@pytest.mark.parametrize("kind", [bg.BloomGate, bg.ExactSetGate])
def test_claims_of_format_1_are_waited_for_until_they_lapse(claims, layout, kind):
    name = f"{layout}-{kind.__name__}"
    in_a_moment = "(math.max(redis.call('TIME')[1] * 1000 + state.skew, state.clock) + 2000)"
    change_state(claims, state_key(name), f"for _, lease in pairs(state.leases) do lease.ends = {in_a_moment} end")
    gate = kind(store=claims.url, name=name, must_exist=True)
    assert gate.offer_many(keys(200)) == [False] * 100 + [True] * 100


def test_claims_of_format_1_are_taken_back_by_their_worker(claims, layout):
    with bg.ExactSetGate(store=claims.url, name=f"{layout}-ExactSetGate", worker="w", must_exist=True) as gate:
        assert gate.offer_many(keys(200)) == [False] * 100 + [True] * 100


def test_claims_in_a_snapshot_of_format_1_lapse(claims):
    end_leases([claims], "snapshot")
    gate = bg.ExactSetGate(store=claims.url, name="snapshot", must_exist=True)
    assert gate.offer_many(keys(200), at=[1] * 200) == [False] * 100 + [True] * 100
