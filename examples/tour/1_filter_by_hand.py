"""A Bloom filter in a few lines: set some bits for each key, and call a key seen if all of its bits are set."""

import hashlib

BITS, HASHES = 1000, 7
bits = [False] * BITS


def positions(key: str) -> list[int]:
    digests = (hashlib.sha256(f"{number} {key}".encode()).digest() for number in range(HASHES))
    return [int.from_bytes(digest, "big") % BITS for digest in digests]


def seen(key: str) -> bool:
    return all(bits[position] for position in positions(key))


for number in range(100):
    for position in positions(f"story {number}"):
        bits[position] = True

print("story 7 sets the bits", positions("story 7"))
print("old stories called seen:", sum(seen(f"story {number}") for number in range(100)), "of 100")
print("new stories called seen:", sum(seen(f"fresh {number}") for number in range(10_000)), "of 10000")
