"""One interface, three gates: the loop is the same, and only the memory and the mistakes differ."""

import bloomgate as bg

stream = [f"headline {number % 50_000}" for number in range(80_000)]

for gate in [bg.NullGate(), bg.ExactSetGate(), bg.BloomGate(capacity=50_000, error_rate=0.01)]:
    kept = [headline for headline in stream if gate.offer(headline)]
    print(f"{type(gate).__name__:13} kept {len(kept)} in {gate.stats.bytes:,} bytes")
