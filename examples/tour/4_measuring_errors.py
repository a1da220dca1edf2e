"""Measure the error rate honestly: on a full gate, with keys it has never seen, and without adding them."""

import math

import bloomgate as bg

CAPACITY, PROBES = 100_000, 500_000
gate = bg.BloomGate(CAPACITY, error_rate=0.01)

# This flatters: most of these keys met a gate that was still nearly empty.
lost = gate.offer_many([f"known {number}" for number in range(CAPACITY)]).count(False)
print(f"while filling: {lost / CAPACITY:.3%}")

# `peek` leaves the gate as it is. `offer` would fill it further and change what is being measured.
rate = gate.peek_many([f"unseen {number}" for number in range(PROBES)]).count(False) / PROBES
margin = 1.96 * math.sqrt(rate * (1 - rate) / PROBES)
print(f"when full: {rate:.3%} ± {margin:.3%}; its bits predict {gate.stats.error_rate:.3%}")
