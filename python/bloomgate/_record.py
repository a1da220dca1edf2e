"""A report's JSON as typed attributes. Not dataclasses, whose import alone would double ours."""

from __future__ import annotations

from typing import Any, ClassVar, Self

MOST_ITEMS = 20
"""The most items of a list that a notebook shows."""
MOST_CHARACTERS = 200
"""The most characters of a value that a notebook shows."""


class Record:
    """A report, with an attribute for each key of the command's `--json`."""

    _parts: ClassVar[dict[str, type[Record]]] = {}
    """The keys that hold records, or lists of them."""

    def __init__(self, values: dict[str, Any], summary: str = "") -> None:
        self._values = values
        self._summary = summary
        for name, value in values.items():
            part = self._parts.get(name)
            if part and value is not None:
                value = [part(item) for item in value] if isinstance(value, list) else part(value)
            setattr(self, name, value)

    @classmethod
    def from_json(cls, text: str, summary: str = "") -> Self:
        """The record for a report's JSON."""
        import json

        return cls(json.loads(text), summary)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        import copy

        return copy.deepcopy(self._values)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._values == other._values

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._values.items())
        return self._summary or f"{type(self).__name__}({fields})"

    def _repr_html_(self) -> str:
        return _html(self._values)


def _html(value: object) -> str:
    if isinstance(value, dict):
        shown = {name: cell for name, cell in value.items() if cell not in (None, [])}
        return _table([f"<th>{name}</th><td>{_html(cell)}</td>" for name, cell in shown.items()])
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return _table_of_records(value)
    if isinstance(value, list):
        return ", ".join(map(_html, value[:MOST_ITEMS]))
    return _text(value)


def _table(rows: list[str]) -> str:
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _table_of_records(records: list[dict[str, Any]]) -> str:
    rows = ["".join(f"<th>{name}</th>" for name in records[0])]
    for record in records[:MOST_ITEMS]:
        rows.append("".join(f"<td>{_html(cell)}</td>" for cell in record.values()))
    if len(records) > MOST_ITEMS:
        rows.append(f"<td>and {len(records) - MOST_ITEMS:,} more</td>")
    return _table(rows)


def _text(value: object) -> str:
    from html import escape

    if value is None:
        text = ""
    elif isinstance(value, float):
        text = f"{value:.4g}"
    else:
        text = str(value)
    # A notebook would typeset what lies between two dollar signs.
    return f'<bdi class="tex2jax_ignore mathjax_ignore">{escape(text[:MOST_CHARACTERS])}</bdi>'
