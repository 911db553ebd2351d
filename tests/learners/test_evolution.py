"""A later release adds an expert, an array and a setting, as the manual says to, and opens all that was stored."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import shoal
from shoal.replica.revisions import own_revision
from tests.rig.manual import ROOT

LATER = """
import json, shoal
from shoal.replica.revisions import own_revision
from shoal.replica.model import Model

model = shoal.Classifier.load("earlier.shoal")
loaded = model.predict_proba_one({"x": 1.0, "shop": "a"})
model.save("loaded.shoal")
model.learn_many([{"x": n % 7, "shop": "ab"[n % 2]} for n in range(500)], [n % 2 for n in range(500)])
model.save("later.shoal")
states = [Model.unpack(open(f"{name}.shoal", "rb").read())[0].predictor.to_state() for name in ("loaded", "later")]
lane = states[0]["names"]["opinions"].index("tallies")
print(json.dumps({
    "loaded": list(loaded.values()),
    "weights": [float(state["arrays"]["common.mixer"][0, lane]) for state in states],
    "tallies": [float(state["arrays"]["experts.tallies.counts"].min()) for state in states],
    "array": states[0]["arrays"]["experts.priors.novelty"].tolist(),
    "setting": model.model.patience,
    "revision": own_revision(),
}))
"""


def insert(path, before, line):
    assert path.read_text().count(before) == 1
    path.write_text(path.read_text().replace(before, line + "\n" + before))


@pytest.fixture(scope="module")
def later_release(tmp_path_factory):
    """Runs Python with a changed copy of the source. The new expert is the manual's, listed before others."""
    folder = tmp_path_factory.mktemp("later")
    learners = Path(shutil.copytree(ROOT / "worker/shoal", folder / "shoal")) / "learners"
    recipe = (ROOT / "CONTRIBUTING.md").read_text().partition("## Adding an expert")[2]
    (learners / "experts/tallies.py").write_text(recipe.split("```")[1].removeprefix("python\n"))
    insert(
        learners / "experts/__init__.py",
        '    "shoal.learners.experts.forest",',
        '    "shoal.learners.experts.tallies",',
    )
    novelty = '    novelty: Annotated[Floats, Array(("classes",), SHARE, fill=0.5)]'
    insert(learners / "experts/priors.py", "    transitions: ", novelty)
    insert(learners / "settings.py", "    grid_intervals: ", "    patience: int = 7")

    def python(*arguments, cwd):
        environment = os.environ | {"PYTHONPATH": str(folder)}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return python


def test_what_is_new_starts_fresh_and_then_learns(later_release, tmp_path):
    earlier = shoal.Classifier()
    earlier.learn_many([{"x": n % 5, "shop": "ab"[n % 2]} for n in range(100)], [n % 2 for n in range(100)])
    earlier.save(tmp_path / "earlier.shoal")
    seen = json.loads(later_release("-c", LATER, cwd=tmp_path))
    assert seen["loaded"] == pytest.approx(
        list(earlier.predict_proba_one({"x": 1.0, "shop": "a"}).values()), abs=1e-6
    )
    assert (seen["array"], seen["setting"]) == ([0.5, 0.5], 7)
    assert seen["weights"][0] == 0 < abs(seen["weights"][1])
    assert seen["tallies"] == [1, 1]
    assert seen["revision"]["classifier"] > own_revision()["classifier"]
    with pytest.raises(shoal.ShoalError, match="Run the release that wrote it"):
        shoal.Classifier.load(tmp_path / "later.shoal")


def test_the_samples_of_every_version_give_their_answers(later_release):
    """But for those that follow more lessons, from which the new expert learns too."""
    checks = ["tests/state/test_formats.py", "-k", "not teach_the_same", "-p", "no:cacheprovider"]
    assert " passed" in later_release("-m", "pytest", *checks, cwd=ROOT)
