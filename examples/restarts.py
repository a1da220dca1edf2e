"""Decide, do the work, then commit. A crash may repeat a batch, and never loses one."""

import bloomgate as bg

batches: list[list[str]] = [["order 1", "order 2"], ["order 2", "order 3"]]

with bg.ExactSetGate(store="orders.bloomgate") as gate:
    for batch in batches:
        for order in gate.filter_new(batch):
            print("shipping", order, flush=True)
        gate.commit()
