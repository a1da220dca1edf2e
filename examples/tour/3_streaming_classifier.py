"""A learner behind a gate. Neither keeps the rows, so the stream can be endless."""

import random
from collections.abc import Iterator

import bloomgate as bg

WORDS = {"sport": ["goal", "team", "season", "coach"], "space": ["orbit", "probe", "launch", "moon"]}


def synthetic_rows(count: int, seed: int) -> Iterator[tuple[str, str]]:
    chance = random.Random(seed)
    for topic in chance.choices(list(WORDS), k=count):
        yield " ".join(chance.choices([*WORDS[topic], "today", "report", "new"], k=4)), topic


gate, model = bg.BloomGate(capacity=10_000), bg.OnlineClassifier()
for text, topic in synthetic_rows(5000, seed=1):
    if gate.offer(text):
        model.observe(text, topic)

texts, topics = zip(*synthetic_rows(500, seed=2), strict=True)
print(f"synthetic rows: trained on {model.observed} of {gate.stats.offered}, accuracy {model.score(texts, topics):.2f}")
print("'a probe nears the moon' is about", model.predict("a probe nears the moon"))
