"""An online text classifier, and the experiment that puts it behind a gate."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from . import _native
from ._options import _open, _options
from ._record import Record
from .errors import OptionError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._options import Fields, Options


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
        """The share of `texts` whose labels it predicts."""
        verdicts = [bool(self.predict(text) == label) for text, label in zip(texts, labels, strict=True)]
        if not verdicts:
            raise OptionError("there are no rows to score")
        return sum(verdicts) / len(verdicts)

    @property
    def observed(self) -> int:
        """The rows that it has learnt from."""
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
    if (synthetic and data is not None) or (data is None and label) or (test is not None and not label):
        raise OptionError("pass rows of your own with a label, or an archive, or synthetic=True")
    options = _options(common, fields, label=label, synthetic=synthetic, duplicate_rate=duplicate_rate, loss=loss)
    options |= {"error_rate": error_rate, "headroom": headroom, "seed": seed, "seeds": seeds}
    given = {name: rows for name, rows in {"train": data, "test": test}.items() if label and rows is not None}
    own = {name: _open(name, rows, options, label)[0] for name, rows in given.items()}
    return CompareResult.from_json(*_native.compare(options | (own or {"archive": data})))
