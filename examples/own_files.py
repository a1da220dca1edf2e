"""Pass on the rows of your own files that have a new text or a new address."""

import csv
import sys

import bloomgate as bg

gate = bg.BloomGate(capacity=1_000_000, error_rate=1e-6, normalize=True)
with open(sys.argv[1], newline="", encoding="utf-8") as file:
    new_rows = list(gate.filter_new(csv.DictReader(file), key="text"))
print(len(new_rows), "new rows")

pages = bg.ExactSetGate(normalize="url")
print(pages.offer_many(["https://example.org/a?utm_source=mail", "HTTPS://EXAMPLE.ORG/a#top"]))
