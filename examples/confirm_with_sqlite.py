"""A filter in front of a database: only the keys that it calls seen cost a query."""

import sqlite3

import bloomgate as bg

database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE seen (key TEXT PRIMARY KEY)")


def is_stored(key: str) -> bool:
    return database.execute("SELECT 1 FROM seen WHERE key = ?", (key,)).fetchone() is not None


# The filter must know every key that is stored already.
bloom = bg.BloomGate(capacity=5000, error_rate=0.05)
bloom.offer_many([key for (key,) in database.execute("SELECT key FROM seen")])

gate = bg.ConfirmedGate(bloom, confirm=is_stored)
for key in gate.filter_new(f"story {n % 5000}" for n in range(6000)):
    database.execute("INSERT INTO seen VALUES (?)", (key,))
print(gate.stats.kept, "kept, of which the filter alone would have lost", gate.stats.false_positives)
