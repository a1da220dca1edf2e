"""A PyTorch-style loader. Each worker takes the keys of its own shard, so no gate is shared.

In a `torch.utils.data.IterableDataset`, `worker` and `workers` come from `get_worker_info()`.
"""

import multiprocessing
from collections.abc import Iterator

import bloomgate as bg


def stream() -> Iterator[str]:
    return (f"text {n % 700}" for n in range(1000))


def rows_for(worker: int, workers: int) -> list[str]:
    # A new gate for each epoch, or the second epoch would be empty.
    gate = bg.ExactSetGate()
    return list(gate.filter_new(text for text in stream() if bg.shard(text, workers) == worker))


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        print(sum(map(len, pool.starmap(rows_for, [(0, 2), (1, 2)]))), "rows")
