"""Three habits for production: bound the memory, commit after the work, and confirm what must not be lost."""

import tempfile
from pathlib import Path

import bloomgate as bg

# A window bounds the memory of an endless stream.
views = bg.BloomGate(100_000, window="2m", event_time=True)
print("the same visitor at 0, 60 and 300 s:", views.offer_many(["visitor 7"] * 3, at=[0, 60, 300]))

# A store carries the gate over a restart. For many machines, it is store="redis://…" with a name.
with tempfile.TemporaryDirectory() as folder:
    for run in ["first", "second"]:
        with bg.ExactSetGate(store=Path(folder, "orders.bloomgate")) as orders:
            print(run, "run ships", list(orders.filter_new(["order 1", "order 2"])))
            orders.commit()  # only now, so that a crash repeats an order and never loses one

# A filter in front of a database spares most lookups, and the database has the last word.
database: set[str] = set()
gate = bg.ConfirmedGate(bg.BloomGate(1000, error_rate=0.2), confirm=database.__contains__)
for key in gate.filter_new(f"user {number}" for number in range(1000)):
    database.add(key)
print(len(database), "users stored; the filter alone would have lost", gate.stats.false_positives)
