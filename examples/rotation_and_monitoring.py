"""A gate in fixed memory that always knows its last 10,000 keys, with Prometheus metrics."""

from urllib.request import urlopen

import bloomgate as bg

with bg.BloomGate(capacity=10_000, error_rate=1e-6, on_full="rotate") as gate:
    address = gate.serve_metrics(0)  # any free port on loopback
    gate.offer_many(range(55_000))
    print("the oldest is new again:", gate.peek(0))
    print("a recent one is new:", gate.peek(45_000))
    print(urlopen(f"http://{address}/metrics").read().decode())
