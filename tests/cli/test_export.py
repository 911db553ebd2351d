"""`shoal model export` down a pipe, as through `kubectl exec`."""

import subprocess

from shoal import Classifier
from tests.rig.deployment import SHOAL


def test_a_model_exported_to_standard_output_loads(deployment, tmp_path):
    (model := Classifier()).learn_one({"x": 2}, "kept")
    model.save(tmp_path / "model")
    deployment.command("model", "import", tmp_path / "model")
    arguments = [*SHOAL, "model", "export", "/dev/stdout", *deployment.flags]
    (tmp_path / "copy").write_bytes(subprocess.run(arguments, capture_output=True, check=True).stdout)
    assert Classifier.load(tmp_path / "copy").predict_one({"x": 2}) == "kept"
