"""The forms that rows and labels may have in the Python API."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from shoal import Classifier, Forecaster, Regressor

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(0.5, size=(300, 6))
TOPICS = (COUNTS[:, 2] > 0).tolist()


def taught(rows, labels):
    classifier = Classifier()
    classifier.learn_many(rows, labels)
    return classifier


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.dok_matrix])
def test_a_sparse_matrix_is_its_cells_that_are_not_zero(form):
    mappings = [{place: count for place, count in enumerate(row) if count} for row in COUNTS.tolist()]
    expected = taught(mappings, TOPICS).predict_proba_many(mappings)
    assert (taught(form(COUNTS), TOPICS).predict_proba_many(form(COUNTS)) == expected).all()


def test_a_vast_sparse_matrix_is_not_made_dense_or_changed():
    far = 10**12
    matrix = sparse.csr_array(([1, 1, 0, 1] * 50, [7, 7, 8, far] * 50, np.r_[0, np.cumsum([3, 1] * 50)]))
    classifier = taught(matrix, ["near", "far"] * 50)
    assert [classifier.predict_one(row) for row in ({7: 2}, {far: 1})] == ["near", "far"]
    assert matrix.nnz == 200


CATEGORIES = {
    "pandas": lambda codes: pd.DataFrame({"zip": pd.Categorical(codes)}),
    "ordered floats": lambda codes: pd.DataFrame({"zip": pd.Categorical(codes / 1, ordered=True)}),
    "polars": lambda codes: pl.DataFrame({"zip": codes}).cast(pl.String).cast(pl.Categorical),
}


@pytest.mark.parametrize("form", CATEGORIES)
def test_a_column_of_categories_is_one_although_they_are_numbers(form):
    codes = np.random.default_rng(1).integers(10_000, 10_200, 3000)
    predicted = Classifier().predict_then_learn_many(CATEGORIES[form](codes), codes % 2)
    assert (np.array(list(predicted))[2000:] == codes[2000:] % 2).mean() > 0.99


def test_a_category_stays_one_when_it_comes_as_a_plain_value_or_from_a_file(tmp_path):
    codes = np.arange(1000) % 50
    taught(CATEGORIES["pandas"](codes), codes % 2).save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    loaded.learn_many(pd.DataFrame({"zip": codes}), codes % 2)
    assert loaded.feature_kinds == {"zip": "category"}
    for form in int, str:
        fresh = Classifier.load(tmp_path / "model")
        assert [fresh.predict_one({"zip": form(code)}) for code in range(50)] == [0, 1] * 25


def test_the_bands_of_a_cut_are_categories():
    frame = pd.DataFrame({"band": pd.cut(COUNTS[:, 2], [-1, 0, 99])})
    assert taught(frame, TOPICS).predict_many(frame).tolist() == TOPICS


ONE_COLUMN = [lambda y: pd.DataFrame({"y": y}), lambda y: pl.DataFrame({"y": y}), lambda y: np.c_[y]]


@pytest.mark.parametrize("column", ONE_COLUMN)
def test_labels_may_be_a_table_of_one_column(column):
    expected = taught(COUNTS, TOPICS).predict_proba_many(COUNTS)
    assert (taught(COUNTS, column(TOPICS)).predict_proba_many(COUNTS) == expected).all()
    forecaster, periods = Forecaster(1), list(range(300))
    forecaster.learn_many(COUNTS, column(["a", "b"] * 150), entity=column([1] * 300), period=column(periods))
    assert forecaster.predict_one({}, "a", entity=1, period=300) == ["b"]
    with pytest.raises(ValueError, match="y must be one column, not 6"):
        taught(COUNTS, COUNTS)


@pytest.mark.parametrize(("kind", "verb"), [(Classifier, "predict_proba_many"), (Regressor, "estimate_many")])
def test_rows_that_are_shared_among_threads_get_the_answers_of_small_batches(kind, verb):
    rows, model = np.random.default_rng(0).normal(size=(25_001, 3)), kind()
    model.learn_many(rows[:2000], rows[:2000].argmax(axis=1))
    predict = getattr(model, verb)
    np.testing.assert_array_equal(
        predict(rows), np.vstack([predict(part) for part in np.array_split(rows, 9)])
    )
