"""A report's JSON as typed attributes. Not dataclasses, whose import alone would double ours."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from typing import Self


class Record:
    """Has an attribute for each key of the command's `--json`."""

    _parts: ClassVar[dict[str, type[Record]]] = {}
    """The keys that hold records, or lists of them."""

    def __init__(self, values: dict[str, Any], summary: str = "") -> None:
        self._values, self._summary = values, summary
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
    from html import escape

    most_rows = 20
    if isinstance(value, dict):
        shown = ((name, cell) for name, cell in value.items() if cell not in (None, []))
        return (
            "<table>" + "".join(f"<tr><th>{name}</th><td>{_html(cell)}</td></tr>" for name, cell in shown) + "</table>"
        )
    if isinstance(value, list) and value and isinstance(value[0], dict):
        rows = ["".join(f"<th>{name}</th>" for name in value[0])]
        rows += ["".join(f"<td>{_html(cell)}</td>" for cell in item.values()) for item in value[:most_rows]]
        rows += [f"<td>and {len(value) - most_rows:,} more</td>"] * (len(value) > most_rows)
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
    if isinstance(value, list):
        return ", ".join(map(_html, value[:most_rows]))
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    # A notebook would typeset what lies between two dollar signs.
    return f'<bdi class="tex2jax_ignore mathjax_ignore">{escape(text[:200])}</bdi>'
