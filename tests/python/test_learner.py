"""Against scikit-learn itself."""

import pickle
import random
import tarfile
import unicodedata

import bloomgate as bg
import numpy as np
import pytest
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

VECTORIZER = HashingVectorizer(n_features=2**18, alternate_sign=False)


def assert_same_features(texts):
    for text, row in zip(texts, VECTORIZER.transform(texts), strict=True):
        features = bg.hash_features(text)
        assert list(features) == list(row.indices), text
        assert np.allclose(list(features.values()), row.data, rtol=1e-6)


def test_features_of_any_script():
    chance = random.Random(1)
    assigned = [chr(code) for code in range(0x20000) if unicodedata.category(chr(code)) not in ("Cn", "Cs")]
    texts = ["", "a", "A_b __ x1 it's", "ΟΔΟΣ İstanbul STRAßE ǅ", "é e\u0301e 10² ½½", "漢字 かな"]
    texts += ["".join(chance.choices("aB_9 .-\n", k=chance.randrange(300))) for _ in range(200)]
    texts += [" ".join(f"x{sign}" for sign in assigned[at : at + 500]) for at in range(0, len(assigned), 500)]
    assert_same_features(texts)


def test_features_of_real_posts(data):
    with tarfile.open(data / "20news" / "20news-bydate.tar.gz") as archive:
        posts = [post for post in archive if post.isfile() and "sci.space" in post.name]
        assert_same_features([archive.extractfile(post).read().decode("latin-1") for post in posts])


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_it_takes_the_same_steps(loss):
    chance = random.Random(2)
    labels = chance.choices(range(3), k=400)
    texts = [" ".join(f"w{chance.randrange(10 * label, 10 * label + 25)}" for _ in range(8)) for label in labels]
    ours = bg.OnlineClassifier(loss, classes=range(3))
    for text, label in zip(texts[:300], labels, strict=False):
        ours.observe(text, label)
    rows = VECTORIZER.transform(texts)
    theirs = SGDClassifier(loss.replace("log", "log_loss"), shuffle=False)
    theirs.partial_fit(rows[:300], labels[:300], classes=range(3))
    scores = [list(ours.scores(text).values()) for text in texts[300:]]
    assert np.allclose(scores, theirs.decision_function(rows[300:]), atol=1e-3)
    assert ours.score(texts[300:], labels[300:]) == theirs.score(rows[300:], labels[300:])


def test_classes_join_as_they_come():
    model = bg.OnlineClassifier()
    assert model.predict("anything") is None
    for text, label in [("late goal", "sport"), ("moon orbit", ("sci", 1))] * 3:
        model.observe(text, label)
    assert (model.predict("an orbit"), model.classes, model.observed) == (("sci", 1), ["sport", ("sci", 1)], 6)
    with pytest.raises(bg.OptionError, match="log or hinge"):
        bg.OnlineClassifier("squared")


def test_a_pickled_model_goes_on_as_the_first_does():
    model = bg.OnlineClassifier("hinge")
    model.observe("red fox", "animal"), model.observe("tall oak", "plant")
    copy = pickle.loads(pickle.dumps(model))
    model.observe("red oak", "plant"), copy.observe("red oak", "plant")
    assert copy.scores("red fox") == model.scores("red fox") and copy.observed == 3
