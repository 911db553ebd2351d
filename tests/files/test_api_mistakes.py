"""Names that do not fit what was learned are errors in Python, and features may still come and go."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from shoal import Classifier, Decision, Forecaster, ShoalError

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["amount", "age", "V1"])
LABELS = np.where(FRAME.amount > 0, "fraud", "ok")
SHOUTED = {"AMOUNT": 1.0, "AGE": 2.0, "v1": 3.0}


def trained(labels=LABELS, **settings):
    classifier = Classifier(**settings)
    classifier.learn_many(FRAME, labels)
    return classifier


RENAMED = {
    "upper case": lambda model: model.predict_many(FRAME.rename(columns=str.upper)),
    "one column": lambda model: model.predict_proba_many(FRAME.rename(columns={"amount": "Amount "})),
    "an array": lambda model: model.predict_many(FRAME.to_numpy()),
    "a sparse matrix": lambda model: model.predict_many(sparse.csr_array(FRAME.to_numpy())),
    "mappings": lambda model: model.predict_many([SHOUTED] * 2),
    "a row": lambda model: model.predict_one(SHOUTED),
    "a row's chances": lambda model: model.predict_proba_one(SHOUTED | {"SHOP": "web"}),
}


@pytest.mark.parametrize("mistake", RENAMED)
def test_renamed_features_are_an_error_every_time(mistake):
    model = trained()
    for _ in range(3):
        with pytest.raises(ValueError, match=r"is not given its own, \[.*'amount'"):
            RENAMED[mistake](model)


def test_features_may_come_and_go():
    model = trained()
    assert model.predict_many(FRAME[["amount"]].assign(new=1)).eq(LABELS).mean() > 0.9
    assert model.predict_one({}) in LABELS
    model.learn_one(SHOUTED, "ok")
    assert model.predict_one(SHOUTED) in LABELS


def test_a_bag_of_only_new_words_is_answered():
    model, random = Classifier(), np.random.default_rng(0)
    for number in range(200):
        words = {f"w{word}": 1 for word in random.integers(300, size=5)}
        for row in words, {f"new{word}": 1 for word in range(8)}:
            assert number == 0 or model.predict_one(row) in (0, 1)
        model.learn_one(words, number % 2)
    assert len(model.predict_many(sparse.csr_array(np.eye(2)))) == 2


def test_the_forecaster_refuses_renamed_features_and_quantities():
    model, place = Forecaster(2), {"entity": [1] * 200, "period": range(200)}
    with pytest.raises(ShoalError, match="--target number"):
        model.learn_many(FRAME, range(200), **place)
    model.learn_many(FRAME, LABELS, **place)
    assert set(model.predict_proba_one({"age": 1}, entity=1, period=200)[0]) == {"fraud", "ok"}
    with pytest.raises(ValueError, match="has not learned the features"):
        model.predict_one(SHOUTED, entity=1, period=200)


def test_a_decision_that_misspells_its_class_is_an_error():
    for decision in Decision("Fraud", 0.2), Decision(costs={"FRAUD": 5}):
        model = trained(decision=decision)
        with pytest.raises(ValueError, match="the labels spell it 'fraud'"):
            model.predict_many(FRAME)
        with pytest.raises(ValueError, match="the labels spell it 'fraud'"):
            model.predict_one({"amount": 1})
    with pytest.warns(UserWarning, match="'theft', which no label has had"):
        trained(decision=Decision("theft", 0.2)).predict_many(FRAME)


@pytest.mark.parametrize("kind", [bool, int])
def test_the_positive_class_may_be_the_label_itself(kind):
    model = trained((FRAME.amount > 0).astype(kind), decision=Decision(kind(1), 0.05))
    assert (model.predict_many(FRAME) == (model.predict_proba_many(FRAME).T.loc[kind(1)] >= 0.05)).all()
    assert model.predict_many(FRAME).sum() > (model.predict_proba_many(FRAME).T.loc[kind(1)] >= 0.5).sum()


def test_a_label_that_could_not_be_saved_is_refused():
    with pytest.raises(ValueError, match="surrogates"):
        Classifier().learn_one({"x": 1}, "\ud800")


def test_settings_of_the_wrong_type_name_the_right_one():
    with pytest.raises(TypeError, match=r"shoal\.Decision"):
        Classifier(decision={"positive": "fraud"})


def test_a_name_that_could_not_be_saved_is_refused_and_nothing_is_lost():
    model, row = trained(), {"caf\udce9": 1.0}
    for learn in lambda: model.learn_one(row, "ok"), lambda: model.learn_many([row], ["ok"]):
        with pytest.raises(ValueError, match="surrogates"):
            learn()
    assert pickle.loads(pickle.dumps(model)).lessons == len(FRAME)
