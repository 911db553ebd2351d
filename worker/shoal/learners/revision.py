"""How this release learns. Replicas agree only if they learn each lesson under the same revision."""


def current() -> dict[str, int]:
    """The version of each named part of each learner. Raise one whenever that part learns differently."""
    return {"classifier": 1, "forecaster": 1}
