"""The model's settings, and messy features, in the real worker."""

import numpy as np

from shoal import Classifier, Decision
from tests.rig.deployment import eventually
from tests.rig.panels import panel


def test_the_worker_serves_messy_features_with_a_threshold_and_reasons(deployment, schema):
    deployment.create()
    random = np.random.default_rng(0)
    deployment.send(
        {"id": number, "features": {"x": x, "noise": noise}, "label": "high" if x > 0 else "low"}
        for number, (x, noise) in enumerate(random.normal(size=(400, 2)).tolist())
    )
    unusable = [None, "", float("nan"), float("inf"), "high", [1]]
    deployment.send(
        {"id": f"mess {n}", "features": {"x": "1.5", "noise": bad}} for n, bad in enumerate(unusable)
    )
    worker = deployment.start("decision.positive=high", "decision.threshold=0.05", "explain=1")
    worker.wait_for("shoal_predictions_total", 406, seconds=240)

    predictions = deployment.records("predictions", 406)[100:]
    schema("prediction").validate(predictions[-1])
    chances = np.array([each["probabilities"]["high"] for each in predictions])
    assert [each["predicted"] == "high" for each in predictions] == (chances >= 0.05).tolist()
    assert ((chances > 0.05) & (chances < 0.5)).any()
    assert [(each["predicted"], each["reasons"]) for each in predictions[-6:]] == [("high", {"x": 1})] * 6
    first = predictions[-1]["effects"][0]
    assert (first["feature"], first["value"], first["direction"]) == ("x", 1.5, "for")
    worker.wait_for("shoal_feature_missing_total", 6, feature="noise")


def test_an_old_replica_puts_nothing_back_and_an_export_decides_as_the_deployment(deployment, tmp_path):
    old = ("forecast.horizon=2", "decision.positive=1", "decision.threshold=0.4")
    new = (*old, "decision.threshold=0.2", "forecast.cycle=7")
    events = panel(entities=10, periods=40, classes=(0, 1))
    deployment.create().send(events[:200], key="entity")
    first = deployment.start(*old, "instance=a").ready()
    first.wait_for("shoal_forecasts_total", 200)
    assert "forecast.horizon=2" in deployment.start("instance=b").failure()

    # Under the same name, it displaces the first, which recovers.
    second = deployment.start(*new, "instance=a")
    eventually(lambda: first.logs("follows the deployment's settings"))
    first.kill(), second.kill()
    third = deployment.start(*old, "instance=a").ready()
    assert third.logs("put the model settings")[0]["parts"] == ["forecast", "decision"]

    changed = deployment.command("model", "configure", *(word for each in new for word in ("--set", each)))
    assert "decision.threshold was 0.4, and is now 0.2" in changed.stdout
    assert third.stop() == 0
    deployment.send(events[200:], key="entity")
    deployment.start(*old, "instance=a").ready().wait_for("shoal_forecasts_total", 200)
    served = deployment.records("predictions", 400)[200:]
    chances = np.array([each["probabilities"]["1"] for each in served])
    assert (
        [each["predicted"] == 1 for each in served] == (chances >= 0.2).tolist() != (chances >= 0.4).tolist()
    )

    deployment.command("model", "export", tmp_path / "model")
    assert Classifier.load(tmp_path / "model").decision == Decision("1", 0.2)
    discarded = deployment.command("model", "discard-forecaster", "--horizon", 3).stdout
    assert "Discarded a forecaster of 400 lessons" in discarded
    assert deployment.model()["forecaster"].items() >= {"horizon": 3, "lessons": 0}.items()
