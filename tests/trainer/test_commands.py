"""train, replay, inspect, bench and example, as a user types them."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from askance.cli.main import main
from support import office
from support.ecg import heart, steady


@pytest.fixture
def askance(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with history.csv, later.csv and office.model."""
    monkeypatch.chdir(tmp_path)
    office.table(None, "14d").to_csv("history.csv")
    office.table("14d", "17d").to_csv("later.csv")
    (tmp_path / "office.model").write_bytes(office.model_file())

    def run(line, status=0):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        output = capsys.readouterr()
        assert ended.value.code == status, output.err
        return output.err if status else output.out

    return run


@pytest.mark.parametrize("network", ["sae", "vrae"])
def test_a_trained_model_names_the_fault_in_scores_and_alerts(askance, tmp_path, network):
    assert "boiler_return" in askance(f"train history.csv -o new.model --model {network}")
    assert f"{network}, " in askance("inspect new.model")
    printed = askance("replay new.model later.csv --from 1d --scores s.csv --alerts a.jsonl")
    scores = pd.read_csv("s.csv")
    assert list(scores.columns[:3]) == ["time", "score", "alarm"]
    assert (scores.time[0], len(scores)) == ("2026-01-20T00:00:00", 288)
    assert set(scores.alarm) == {0, 1}
    alerts = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    (alert,) = [a for a in alerts if a["sensors"][0]["name"] == "boiler"]
    assert "2026-01-20T09:36" < alert["start"] < "2026-01-20T10:30" < alert["end"]
    assert alert.keys() >= {"id", "kind", "peak"}
    assert alert["message"] in printed


def test_the_same_seed_gives_the_same_model(askance, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        askance(f"train history.csv --until 4d --seed {seed} -o {name}.model")
    a, b, c = ((tmp_path / f"{name}.model").read_bytes() for name in "abc")
    assert a == b != c


def test_a_frame_with_no_reading_has_an_empty_score(askance):
    table = office.table("14d", "15d")
    table.iloc[5] = np.nan
    table.to_csv("gap.csv")
    askance("replay office.model gap.csv --scores s.csv")
    assert pd.read_csv("s.csv", dtype=str, na_filter=False).score[5] == ""


def test_estimates_and_reads_keep_the_inputs_columns_and_names_stay_text(askance):
    names = {"boiler": "=cmd|calc", "lobby": 'the "lobby", east'}
    office.table(None, "4d").rename(columns=names).to_csv("odd.csv")
    askance("train odd.csv -o odd.model")
    later = office.table("4d", "5d").rename(columns=names).iloc[:, ::-1]
    later.rename_axis("when").to_csv("later.csv")
    askance("replay odd.model later.csv --read-fraction 0.25 --estimates e.csv --reads r.csv")
    estimates, reads = (pd.read_csv(name, index_col="when") for name in ("e.csv", "r.csv"))
    assert list(estimates) == list(reads) == [*later.columns[:-1], "'=cmd|calc"]
    assert set(reads.sum(axis=1)) == {3}
    read = reads.to_numpy() == 1
    np.testing.assert_allclose(estimates.to_numpy()[read], later.to_numpy()[read], 1e-5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train absent.csv -o office.model", "absent.csv"),
        ("train office.model -o x.model", "office.model"),
        ("train history.csv -o office.model --until 1h", "needs"),
        ("train history.csv -o history.csv", "named twice"),
        ("train history.csv -o nowhere/x.model", "no folder"),
        ("train history.csv -o office.model --config typo.yaml", "alertness"),
        ("replay absent.model later.csv", "absent.model"),
        ("replay later.csv history.csv", "not an askance model"),
        ("replay office.model later.csv --scores later.csv", "named twice"),
        ("replay office.model later.csv --from 9d", "no rows"),
        ("replay office.model later.csv --verdict boiler=maybe", "not a verdict"),
        ("replay office.model later.csv --annotations x.atr", "kind ecg"),
        ("inspect history.csv", "not an askance model"),
        ("example castle", "building.yaml"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_loses_nothing(askance, tmp_path, line, cause):
    (tmp_path / "typo.yaml").write_text("alerts: {alertnes: 2}")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in askance(line, status=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_bench_reports_the_provider_in_use(askance):
    report = json.loads(askance("bench office.model --provider cpu --for 0.1s --json"))
    (run,) = report["runs"]
    assert (run["provider"], run["unit"]) == ("cpu", "frame")
    assert run["p99_us"] >= run["median_us"] > 0


def test_an_example_can_be_printed_and_checked(askance, tmp_path):
    assert "ecg.yaml" in askance("example").split()
    (tmp_path / "site.yaml").write_text(askance("example ecg"))
    askance("check site.yaml")


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_help_loads_nothing_heavy():
    heavy = "{'numpy', 'torch', 'pandas', 'onnxruntime'} & sys.modules.keys()"
    done = python(
        f"import atexit, sys; atexit.register(lambda: print({heavy}));"
        "from askance.cli.main import main; main(['--help'])"
    )
    assert "replay" in done.stdout
    assert done.stdout.endswith("set()\n")


def test_a_missing_extra_is_named(askance):
    done = python(
        "import sys; sys.modules['torch'] = None; from askance.cli.main import main;"
        "main('train history.csv -o x.model'.split())"
    )
    assert (done.returncode, "[train]" in done.stderr) == (2, True)


@pytest.mark.parametrize("option", ["--rate", "--read-fraction"])
def test_nan_is_no_value_for_an_option(askance, option):
    assert "nan is not a number" in askance(f"replay office.model later.csv {option} nan", 2)


def test_a_waveform_is_refused_by_the_models_kind(askance, tmp_path):
    (tmp_path / "heart.edf").touch()
    assert "the model is of kind sensors" in askance("replay office.model heart.edf", 2)


def test_settings_that_no_replay_could_run_with_are_refused_in_training(askance, tmp_path):
    (tmp_path / "c.yaml").write_text("selection: {budget: 0.7, always: [zz]}")
    assert "zz" in askance("train history.csv -o new.model --config c.yaml", 2)


def test_files_made_from_an_ecg_are_for_their_owner_only(askance, tmp_path):
    beats = heart(steady(120))
    pd.DataFrame({"time": beats.times, "ecg": beats.values}).to_csv("ecg.csv", index=False)
    (tmp_path / "s.csv").touch(0o644)
    umask = os.umask(0o022)
    try:
        askance("train ecg.csv --kind ecg -o ecg.model")
        outputs = "--scores s.csv --alerts a.jsonl --report r.html --annotations b.atr"
        askance(f"replay ecg.model ecg.csv {outputs}")
        askance("replay office.model later.csv --scores office.csv")
    finally:
        os.umask(umask)
    written = ["ecg.model", "s.csv", "a.jsonl", "r.html", "b.atr", "office.csv"]
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in written] == [*[0o600] * 5, 0o644]
