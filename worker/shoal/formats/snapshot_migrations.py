"""From each version of a snapshot to the next. An array or a setting that is only added needs no migration."""

from typing import Any

import numpy as np

from shoal.formats.views import FIRST_VIEWS

# Format 1 kept the experts' arrays among the classifier's own.
_MOVED = {
    "counts.examples": "forest.counts.examples",
    "counts.plantings": "forest.counts.grown",
    "counts.next_planting": "forest.counts.next_growth",
    **{
        name: f"forest.{name}"
        for name in ("nodes", "node_sizes", "node_shares", "examples", "example_values")
    },
    "profiles": "profiles.shapes",
    **{f"classes.{name}": f"profiles.classes.{name}" for name in ("size", "bar", "caught")},
    "recent": "priors.recent",
    "sequels": "priors.transitions",
    "bin_effects": "additive.by_bin",
    "bin_doubts": "additive.bin_variances",
    "category_effects": "additive.by_category",
    "category_doubts": "additive.category_variances",
    "counts.saved_errors": "network.saved.errors",
    "slope_covariance": "network.covariance",
    "offset_doubts": "network.offset_variances",
    **{
        name: f"network.{name}"
        for name in ("slopes", "offsets", "feature_inputs", "category_inputs", "outputs")
    },
}


def by_named_parts(snapshot: Any) -> object:
    """Format 2: a learner is its settings, its names, and its arrays under dotted names."""
    learners = snapshot["learners"]
    for name, migrate in ("classifier", _classifier_parts), ("forecaster", _forecaster_parts):
        if name in learners:
            names, arrays = migrate(learners[name], dict(learners[name]["memory"]))
            learners[name] = {"settings": learners[name]["settings"], "names": names, "arrays": arrays}
    return snapshot


def _classifier_parts(state: Any, memory: dict[str, Any]) -> tuple[object, object]:
    memory["recent"], memory["shares"] = memory.pop("priors")
    classes = memory["classes"]
    classes["lessons"] = np.maximum(classes["size"], classes["clusters"]).astype(np.int64)
    arrays = {}
    for name, value in memory.items():
        for field, array in value.items() if isinstance(value, dict) else [("", value)]:
            old = f"{name}.{field}"
            moved = _MOVED.get(old) or (name in _MOVED and f"{_MOVED[name]}.{field}")
            path = f"experts.{moved}" if moved else f"common.{old.replace('counts.', 'core.')}"
            arrays[path.rstrip(".")] = np.asarray(array)
    return {
        "features": state["features"],
        "classes": state["classes"],
        "opinions": [*FIRST_VIEWS.opinions],
    }, arrays


def _forecaster_parts(state: Any, memory: dict[str, Any]) -> tuple[object, object]:
    memory["cells.used.rows"], memory["cells.used.shared"] = map(np.asarray, memory.pop("cells.used"))
    del (
        memory["classes.keys"],
        memory["classes.known"],
        memory["classes.offsets"],
        memory["mixer.trust_effort"],
    )
    return {"classes": state["classes"]}, memory
