"""Free text and sparse counts, on generated texts whose class one or two keywords decide."""

import numpy as np
import pytest
from river.feature_extraction import BagOfWords
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

import shoal
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.settings import ClassifierSettings, ModelSettings
from shoal.records.features import table_of
from shoal.replica.model import Model
from tests.model.helpers import accuracy, frozen, predict, ring, rows_of, run, run_late

# A script's first letter, how many are used, the length of a word, and what parts two words.
SCRIPTS = {
    "latin": ("a", 26, 6, " "),
    "cyrillic": ("\u0430", 32, 6, " "),
    "arabic": ("\u0628", 18, 5, " "),
    "devanagari": ("\u0915", 35, 4, " "),
    "chinese": ("\u4e00", 300, 2, ""),
    "thai": ("\u0e01", 40, 5, ""),
}


def vocabulary(script="latin"):
    first, letters, length, _ = SCRIPTS[script]
    codes = ord(first) + np.random.default_rng(1).integers(letters, size=(20_000, length))
    return list(dict.fromkeys("".join(map(chr, word)) for word in codes))


WORDS = vocabulary()


def corpus(size=2000, classes=10, script="latin", seed=0):
    """Among six words of no meaning, a text has two of its class's four keywords: the words 4c to 4c + 3."""
    random, words = np.random.default_rng(seed), WORDS if script == "latin" else vocabulary(script)
    labels = random.integers(classes, size=size)
    fillers = (4 * classes * (len(words) / (4 * classes)) ** random.random((size, 6))).astype(int)
    places = random.permuted(np.c_[4 * labels[:, None] + random.integers(4, size=(size, 2)), fillers], axis=1)
    return [SCRIPTS[script][3].join(words[place] for place in row) for row in places], labels


TEXTS, LABELS = corpus()
ROWS = [{"body": text} for text in TEXTS]
BAGS = [{word: text.split().count(word) for word in text.split()} for text in TEXTS]


def trained(rows=ROWS, labels=LABELS, **settings):
    run(model := Classifier(ClassifierSettings(**settings)), rows, labels)
    return model


def snapshot_size(model):
    return len(Model(model).pack())


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_is_recognised_and_learned_in_any_script(script):
    (texts, labels), model = corpus(script=script), Classifier()
    answers = run(model, [{"body": text} for text in texts], labels)
    assert accuracy(answers, labels, last=1000) > 0.95
    assert model.feature_kinds() == {"body": "text"}
    assert (answers.missing, answers.refused) == ({}, {})


def test_case_and_width_do_not_matter():
    wide = "".join(chr(ord(letter) + 0xFEE0) if letter != " " else "\u3000" for letter in TEXTS[0].upper())
    plain, other = predict(trained(), [{"body": f"{TEXTS[0]} !"}, {"body": f"{wide} !"}]).probabilities
    assert np.array_equal(plain, other)


def test_ids_dates_and_categories_of_a_few_words_are_not_text():
    grades = ["did not finish high school", "some college but no degree", "a degree from a university"]
    rows = [
        {
            "id": f"{n:08x}-ab-cd-ef",
            "at": f"2024-01-01 10:{n}",
            "city": f"New {WORDS[n]}",
            "grade": grades[n % 3],
        }
        for n in range(2000)
    ]
    model = trained(rows)
    assert set(model.feature_kinds().values()) == {"category"}
    assert model.to_state()["arrays"]["experts.text.weights"].size == 0


def test_a_declaration_overrules_and_counts_from_the_first_lesson():
    model = trained([{"q": "lost card"}, {"q": "refund please"}] * 3, ["card", "refund"] * 3, text=["q"])
    assert accuracy(predict(model, [{"q": "my card"}, {"q": "refunds"}]), ["card", "refund"]) == 1
    assert trained(categories=["body"]).feature_kinds() == {"body": "category"}


def test_texts_and_numbers_count_together():
    """The class is made of the subject's and the ring's. The body tells nothing."""
    (subjects, topics), (values, inside) = corpus(4000, classes=3), ring(4000)
    bodies = corpus(4000, classes=50, seed=1)[0]
    rows = [
        row | {"subject": subject, "body": body}
        for row, subject, body in zip(rows_of(values), subjects, bodies, strict=True)
    ]
    assert accuracy(run(Classifier(), rows, 2 * topics + inside), 2 * topics + inside, last=1000) > 0.9


def test_late_labels_teach_too():
    assert accuracy(run_late(Classifier(), table_of(ROWS), LABELS, delay=200), LABELS, last=1000) > 0.95


def test_it_follows_words_that_change_their_meaning():
    texts, labels = corpus(seed=1)
    swapped = (labels + 1) % 10
    assert accuracy(run(trained(), [{"body": text} for text in texts], swapped), swapped, last=1000) > 0.9


def test_a_long_text_is_read_up_to_its_4000th_character():
    padding = "." * (4000 - len(TEXTS[0]))
    rows = [{"body": padding + TEXTS[0]}, {"body": padding + TEXTS[0] + TEXTS[1] * 10_000}]
    answers = predict(trained(), rows)
    assert np.array_equal(*answers.probabilities)
    assert accuracy(answers, LABELS[[0, 0]]) == 1


def test_odd_texts_harm_nothing():
    odd = ["", " ", "\0", "\ud800 a", "\U0001f600" * 5000, "\ufdfa" * 4000, " ".join(WORDS), "12", 3.5, None]
    rows = [dict.fromkeys(["body", *map(str, range(9))], text) for text in odd]
    model = trained(text=["*"])
    answers = run(model, rows * 3, [0, 1, 2] * len(odd), explain=3)
    assert answers.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert accuracy(run(Classifier.from_state(model.to_state()), ROWS, LABELS), LABELS) > 0.99


def test_reasons_name_the_keywords():
    (texts, labels), model = corpus(200, seed=1), trained()
    reasons = predict(model, [{"body": text.upper()} for text in texts], explain=20).reasons
    keywords = [[f"body: {word}" for word in WORDS[4 * label : 4 * label + 4]] for label in labels]
    assert np.mean([each[0][0] in own for each, own in zip(reasons, keywords, strict=True)]) > 0.97
    assert [sum(share for _, share in each) for each in reasons] == pytest.approx([1] * 200, abs=1e-3)
    assert predict(trained(BAGS), [{WORDS[0]: 1, WORDS[50]: 1}], explain=1).reasons[0][0][0] == WORDS[0]


def test_a_text_that_tells_nothing_is_not_the_reason():
    values, inside = ring(2000)
    rows = [numbers | text for numbers, text in zip(rows_of(values), ROWS, strict=True)]
    answers = run(Classifier(), rows, inside, explain=1)
    assert accuracy(answers, inside, last=500) > 0.93
    assert np.mean([each[0][0] in ("x0", "x1") for each in answers.reasons[-500:]]) > 0.9


@pytest.mark.parametrize("rows", [ROWS, BAGS], ids=["text", "counts"])
def test_batching_saving_and_the_order_of_fields_change_nothing(rows):
    whole, model = Classifier(), Classifier()
    expected = run(whole, rows[:400], LABELS[:400], explain=2)
    for start, end in zip(cuts := [0, 1, 5, 11, 12, 13, 14, 90], [*cuts[1:], 400], strict=True):
        backwards = [dict(reversed(row.items())) for row in rows[start:end]]
        answers = run(model, backwards, LABELS[start:end], explain=2)
        assert np.array_equal(
            answers.probabilities, expected.probabilities[start:end, : len(answers.classes)]
        )
        assert answers.reasons == expected.reasons[start:end]
        model = Classifier.from_state(model.to_state()) if end % 2 else model.copy()
    assert frozen(model.to_state()) == frozen(whole.to_state())


def test_one_row_at_a_time_gives_the_answers_of_a_batch():
    odd = ["", "7", 7, 2.5, True, "\ud800", "\ufdfa" * 5000, "shop"]
    rows = [
        {"body": text if n % 9 else odd[n % 8], "other": odd[n // 3 % 8]}
        for n, text in enumerate(TEXTS[:400])
    ]
    expected, model = run(Classifier(), rows, LABELS[:400]), shoal.Classifier()
    for row, label, chances in zip(rows, LABELS.tolist(), expected.probabilities, strict=False):
        assert [*model.predict_proba_one(row).values()] == pytest.approx(chances[chances > 0], rel=1e-5)
        model.learn_one(row, label)
    assert model.feature_kinds["body"] == "text"


def test_the_size_is_bounded_with_many_classes_and_endless_texts():
    (texts, labels), model = corpus(40_000, classes=256), Classifier()
    answers = run(model, [{"body": text} for text in texts], labels)
    assert accuracy(answers, labels, last=5000) > 0.97
    assert snapshot_size(model) < 20e6


def test_classes_keep_their_words_when_stray_ones_are_forgotten():
    model = trained(ROWS[:1000], [*(f"id{n}" for n in range(30)), *LABELS[30:1000].tolist()], max_classes=40)
    run(model, [{"body": "quite another matter"}], ["new"])
    assert len(model.classes) == 11
    assert accuracy(predict(model, ROWS[1000:]), LABELS[1000:]) > 0.95


def test_a_new_class_does_not_inherit_the_words_of_a_forgotten_one():
    others = np.flatnonzero(LABELS < 2)
    model = trained([ROWS[at] for at in others[:99]], LABELS[others[:99]], max_classes=3)
    run(model, [{"body": "refund the invoice and its payment"}] * 2, ["billing"] * 2)
    for _ in range(3):
        run(model, [ROWS[at] for at in others], LABELS[others])
    run(model, [{"body": "zebra quartz wind"}], ["new"])
    assert model.classes[2:] == ["new"]
    # Those words still speak against the two other classes.
    assert predict(model, [{"body": "refund the invoice and its payment"}]).probabilities[0, 2] < 0.8


def test_a_model_from_before_the_text_expert_gains_it():
    state = trained(categories=["body"]).to_state()
    state["arrays"] = {name: array for name, array in state["arrays"].items() if ".text." not in name}
    state["arrays"]["common.mixer"], state["settings"]["categories"] = (
        state["arrays"]["common.mixer"][:-1],
        [],
    )
    state["names"]["opinions"].remove("text")
    texts, labels = corpus(seed=1)
    assert (
        accuracy(run(Classifier.from_state(state), [{"body": t} for t in texts], labels), labels, 1000) > 0.95
    )


def test_the_paper_preset_takes_text_as_a_category():
    run(model := Classifier(ModelSettings("paper")), ROWS[:200], LABELS[:200])
    assert model.feature_kinds() == {"body": "category"}


def test_a_bag_of_words_from_river_learns_as_well_as_the_text():
    pipeline, right = BagOfWords() | shoal.Classifier(), []
    for text, label in zip(TEXTS, LABELS.tolist(), strict=True):
        right.append(pipeline.predict_one(text) == label)
        pipeline.learn_one(text, label)
    assert np.mean(right[-1000:]) > 0.95


@pytest.mark.parametrize("vectoriser", [CountVectorizer(), TfidfVectorizer(), TfidfVectorizer(norm=None)])
def test_so_does_a_sparse_matrix(vectoriser):
    predicted = shoal.Classifier().predict_then_learn_many(vectoriser.fit_transform(TEXTS), LABELS)
    assert np.mean((predicted == LABELS)[-1000:]) > 0.95


def test_counts_take_no_places_and_are_never_missing_but_other_numbers_are_features():
    model = trained(BAGS, numbers=["age"])
    answers = run(model, [bag | {"amount": 12.5, "age": 30} for bag in BAGS[:50]], LABELS[:50])
    assert model.feature_kinds() == {"amount": "number", "age": "number"}
    assert (answers.missing, answers.refused) == ({}, {})


def test_kinds_of_event_with_fields_of_their_own_are_not_counts():
    random = np.random.default_rng(0)
    rows = [
        {f"{kind}.a": random.random(), f"{kind}.b": kind + 2}
        for kind in random.integers(30, size=2000).tolist()
    ]
    assert len(trained(rows).feature_kinds()) == 60
