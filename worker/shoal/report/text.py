"""Names and figures as people read them, on the page and at the terminal."""

from typing import Any

HEADLINES = {
    "accuracy": "Accuracy",
    "commonest_label": "Baseline: commonest label",
    "last_label": "Baseline: last label",
    "balanced_accuracy": "Balanced accuracy",
    "kappa": "Kappa",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "log_loss": "Log loss",
    "calibration_error": "Calibration error",
}


def headlines(scores: dict[str, Any]) -> dict[str, float]:
    named = scores | scores["baselines"]
    return {title: named[key] for key, title in HEADLINES.items() if named[key] is not None}


def by_kind(kinds: dict[str, str]) -> dict[str, list[str]]:
    """The features that are read in each way."""
    return {kind: [name for name in kinds if kinds[name] == kind] for kind in sorted({*kinds.values()})}


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def shown(name: object, longest: int = 40) -> str:
    """A user's text on one short line, with nothing that a terminal would obey."""
    text = str(name)
    printable = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[:longest])
    return printable + "…" * (len(text) > longest)
