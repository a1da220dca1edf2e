"""How many reworded GSM8K questions embeddings catch, and how many unrelated ones they flag.

It needs `sentence-transformers`, and BLOOMGATE_DATA with the folder `gsm8k`.
"""

import json
import os
from pathlib import Path

import bloomgate as bg
from sentence_transformers import SentenceTransformer


def read(name: str, field: str) -> list[str]:
    with Path(os.environ["BLOOMGATE_DATA"], "gsm8k", f"{name}.jsonl").open() as lines:
        return [json.loads(line)[field] for line in lines]


texts = {"test": read("test", "question"), "train": read("train", "question")}
texts["reworded"] = [
    text.removeprefix("Question: ").partition("\nAnswer:")[0] for text in read("rephrase_gsm8k", "text")
]
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
vectors = {name: model.encode(rows) for name, rows in texts.items()}


def flagged(source: str, cosine: float) -> str:
    names = [source, "test"]
    splits, embeddings = {name: texts[name] for name in names}, {name: vectors[name] for name in names}
    found = bg.leakage(splits, vectors=embeddings, cosine=cosine).pairs[0].semantic
    assert found
    return f"{found.rows:,} ({found.share:.1%})"


print("13-grams find", bg.contamination(texts["reworded"], texts["test"]).benchmarks[0].contaminated)
print("| `--cosine` | Test questions found among their rewordings | Found among the 7,473 training questions |")
print("|--:|--:|--:|")
for cosine in [0.95, 0.9, 0.85, 0.8, 0.75]:
    print(f"| {cosine} | {flagged('reworded', cosine)} | {flagged('train', cosine)} |")
