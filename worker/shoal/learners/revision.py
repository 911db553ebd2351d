"""How this release learns. Replicas agree only if they learn each lesson under the same revision."""

from shoal.learners.classifier.classifier import Classifier
from shoal.learners.forecaster.forecaster import Forecaster


def current() -> dict[str, int]:
    return {"classifier": Classifier.revision(), "forecaster": Forecaster.revision()}
