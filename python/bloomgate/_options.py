"""Passes a job's keyword arguments on to the library, which reads and checks them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from . import _native

PathLike = str | os.PathLike[str]
Fields = str | int | Sequence[str | int] | None
Normalize = bool | Literal["url"]


class Options(TypedDict, total=False):
    """The options that are common to all jobs: the session's, and how files are read."""

    threads: int | None
    memory: int | str | None
    progress: bool
    files: bool
    format: str | None
    delimiter: str | None
    quoting: Literal["double", "none"] | None
    encoding: str | None
    sheet: str | None
    no_header: bool
    skip_bad_rows: bool


def own_options(arguments: Mapping[str, Any], *, apart: Iterable[str]) -> dict[str, Any]:
    """A job's own options, from the `locals()` of its first line, so that its signature is the only list of them.

    The arguments that Python handles itself, such as the datasets, are kept `apart`.
    """
    options = dict(arguments)
    for name in apart:
        del options[name]
    options["fields"] = _native.field_names(options["fields"])
    return options


def common_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Fails unless all `keywords` are common options."""
    for name in keywords:
        if name not in Options.__optional_keys__:
            raise _no_such_option(name)
    return dict(keywords)


def take_common_options(named: dict[str, Any]) -> dict[str, Any]:
    """Moves the common options out of `named`, which leaves the splits."""
    common = {name: named.pop(name) for name in Options.__optional_keys__ & named.keys()}
    for name, value in named.items():
        # A misspelt option would otherwise be taken for a split.
        if value is None or isinstance(value, bool | int | float) or name == "field":
            raise _no_such_option(name)
    return common


def _no_such_option(name: str) -> TypeError:
    return TypeError(f"there is no option {name!r}")
