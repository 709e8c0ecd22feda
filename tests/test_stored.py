"""What earlier versions stored still opens, whole."""

import json
import shutil
from pathlib import Path

import pytest
from stored.record import PLACE, answers, train

from xljax.experiments.report import report
from xljax.runtime.run_folder import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stored") / f"format-{request.param}.zip", tmp_path)
    for path in tmp_path.glob("*/config.json"):
        path.write_text(path.read_text().replace(PLACE, str(tmp_path)))
    return tmp_path


def test_stored_folders_give_what_they_gave(stored):
    found, recorded = answers(stored), json.loads((stored / "answers.json").read_text())
    assert found.pop("scores") == pytest.approx(recorded.pop("scores"), rel=1e-4)
    assert found == recorded
    assert b"Test en-vi" in report([stored / "multilingual", stored / "pbsmt"])


@pytest.mark.slow
def test_a_stored_checkpoint_resumes(stored):
    run = stored / "multilingual"
    model, results = (run / "model.safetensors").read_bytes(), json.loads((run / "results.json").read_text())
    for name in ("model.safetensors", "results.json"):
        (run / name).unlink()
    assert train(stored, "multilingual")["training"] == results["training"]
    assert (run / "model.safetensors").read_bytes() == model
