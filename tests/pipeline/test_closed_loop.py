"""Six months of payments. A declined one is never charged back, so what the model says changes what it learns."""

import numpy as np
from sklearn.metrics import average_precision_score

from tests.rig.offline import Offline

DAY, DAYS, A_DAY = 86_400, 180, 500
WAIT_DAYS, CHARGEBACK_DAYS = 14, 7


def payments(seed):
    """Two in a hundred are frauds, whose features overlap with the others'."""
    random, size = np.random.default_rng(seed), DAYS * A_DAY
    fraud = random.random(size) < 0.02
    columns = {
        "amount": random.lognormal(np.where(fraud, 4.6, 3.4), 0.8),
        "card_age": random.exponential(np.where(fraud, 80, 600)),
        "abroad": random.random(size) < np.where(fraud, 0.6, 0.08),
    }
    return fraud, [
        dict(zip(columns, row, strict=True)) for row in np.column_stack([*columns.values()]).tolist()
    ]


def last_two_months(fraud, features, declines, **decision):
    """The average precision and the recall over all payments, declined or not."""
    worker = Offline(
        labels={"wait": WAIT_DAYS * DAY, "default": "ok"},
        decision={"positive": "fraud", "threshold": 0.2} | decision,
    )
    chargebacks = [[] for _ in range(CHARGEBACK_DAYS)]
    for day in range(DAYS):
        numbers = range(day * A_DAY, (day + 1) * A_DAY)
        records = [{"id": n, "label": "fraud", "at": 1 + day * DAY} for n in chargebacks.pop(0)]
        worker.serve(
            records + [{"id": n, "features": features[n], "at": 1 + n * DAY // A_DAY} for n in numbers]
        )
        declined = {
            each["id"]
            for each in worker.predictions[-A_DAY:]
            if declines and each["predicted"] == "fraud" and not each.get("holdout")
        }
        chargebacks.append([n for n in numbers if fraud[n] and n not in declined])
    truth, answers = fraud[-60 * A_DAY :], worker.predictions[-60 * A_DAY :]
    flagged = np.array([each["predicted"] == "fraud" for each in answers])
    return average_precision_score(truth, [each["probabilities"]["fraud"] for each in answers]), flagged[
        truth
    ].mean()


def test_acting_spoils_the_model_unless_it_is_told_and_has_a_holdout():
    stream = payments(seed=0)
    precision, recall = last_two_months(*stream, declines=False)
    untold_precision, untold_recall = last_two_months(*stream, declines=True)
    told_precision, told_recall = last_two_months(*stream, declines=True, blocks=True, holdout=0.1)
    assert precision > 0.4
    assert recall > 0.4
    assert untold_precision < 0.8 * precision
    assert untold_recall < 0.7 * recall
    assert told_precision > 0.9 * precision
    assert told_recall > 0.9 * recall
