"""An online text classifier, and the experiment that puts it behind a gate."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, Literal, Unpack

from . import _native
from ._inputs import open_data, wanted_fields
from ._options import Fields, Options, common_options, own_options
from ._record import Record
from .errors import OptionError


def hash_features(text: str) -> dict[int, float]:
    """The features that scikit-learn's `HashingVectorizer(n_features=2**18, alternate_sign=False)` gives `text`."""
    return dict(sorted(_native.features(text)))


class OnlineClassifier:
    """A linear model on hashed words that learns one row at a time, in a megabyte for each class.

    A class that is not among `classes` joins at its first row.
    """

    def __init__(self, loss: Literal["log", "hinge"] = "log", classes: Iterable[Hashable] = ()) -> None:
        self._model = _native.Classifier(loss)
        self._numbers: dict[Hashable, int] = {}
        self.classes: list[Any] = []
        for label in classes:
            self._number(label)

    def _number(self, label: Hashable) -> int:
        if label not in self._numbers:
            self._model.add_class(len(self.classes))
            self._numbers[label] = len(self.classes)
            self.classes.append(label)
        return self._numbers[label]

    def observe(self, text: str, label: Hashable) -> None:
        """Learn from one row."""
        self._model.observe(text, self._number(label))

    def predict(self, text: str) -> Any:
        """The likeliest class, or None if none is known yet."""
        number = self._model.predict(text)
        return None if number is None else self.classes[number]

    def scores(self, text: str) -> dict[Any, float]:
        """Each class's score against the rest."""
        return dict(zip(self.classes, self._model.scores(text), strict=True))

    def score(self, texts: Iterable[str], labels: Iterable[Hashable]) -> float:
        """The share of `texts` whose labels the model predicts."""
        verdicts = [bool(self.predict(text) == label) for text, label in zip(texts, labels, strict=True)]
        if not verdicts:
            raise OptionError("there are no rows to score")
        return sum(verdicts) / len(verdicts)

    @property
    def observed(self) -> int:
        """The number of rows that the model has learnt from."""
        return self._model.observed()

    def __repr__(self) -> str:
        return f"<OnlineClassifier: {len(self.classes):,} classes, {self.observed:,} rows observed>"


class Run(Record):
    """The learner behind one gate. `accuracy` is the mean over the seeds, and the counts are the first seed's."""

    gate: str
    offered: int
    trained: int
    dropped: int
    drop_rate: float
    bytes: int
    seconds: float
    accuracy: float
    accuracy_sd: float | None
    accuracies: list[float]


class CompareResult(Record):
    """The runs behind no gate, an exact set and a Bloom gate."""

    _parts: ClassVar[dict[str, type[Record]]] = {"runs": Run}
    data: str
    synthetic: bool
    planted: int
    runs: list[Run]
    text_bytes: int
    probes: int
    false_positives: int


def compare(
    data: Any = None,
    fields: Fields = "text",
    *,
    label: str | None = None,
    test: Any = None,
    synthetic: bool = False,
    duplicate_rate: float | None = None,
    error_rate: float | None = None,
    headroom: float | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    loss: Literal["log", "hinge"] = "log",
    **common: Unpack[Options],
) -> CompareResult:
    """Run the command's `compare`. `data` is a 20 Newsgroups archive or folder, or with `label`, rows of your own."""
    options = own_options(locals(), apart=["data", "label", "test", "synthetic", "common"])
    if (synthetic and data is not None) or (data is None and label) or (test is not None and not label):
        raise OptionError("pass rows of your own with a label, or an archive, or synthetic=True")
    shared = common_options(common)

    source = {"fields": options.pop("fields"), "label": label, "synthetic": synthetic}
    if label:
        wanted = wanted_fields(source["fields"], [label])
        source["train"] = open_data("train", data, shared, wanted).native
        if test is not None:
            source["test"] = open_data("test", test, shared, wanted).native
    else:
        source["archive"] = data
    return CompareResult.from_json(*_native.compare(source, options, shared))
