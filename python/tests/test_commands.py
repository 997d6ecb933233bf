import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy
import pandas
import pytest

import tilesim
from tilesim.process import executable

ROOT = Path(__file__).parents[2]
GEMM = dict(op="gemm", m=256, n=256, k=256, tile_m=64, tile_n=64, tile_k=64, stages=2, warps=4)
SMALL_LLAMA = dict(
    model_type="llama",
    num_hidden_layers=2,
    hidden_size=256,
    intermediate_size=256,
    num_attention_heads=4,
    vocab_size=256,
)


def command(*arguments):
    return subprocess.run([executable(), *arguments], capture_output=True, text=True)


def python(script, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    return subprocess.Popen([sys.executable, "-c", script], env=environment, **options)


def test_run_returns_the_commands_json():
    override = "--set=topology.pe.dma.transfers=4"
    printed = command("run", "gemm_single_pe", "-t", "chiplet", override, "--format=json")
    result = tilesim.run("gemm_single_pe", "chiplet", {"topology.pe.dma.transfers": 4})
    assert result == json.loads(printed.stdout)
    assert result != tilesim.run("gemm_single_pe", "chiplet")


def test_a_dict_means_what_its_file_does(tmp_path):
    file = tmp_path / "gemm.yaml"
    file.write_text("".join(f"{key}: {value}\n" for key, value in GEMM.items()))
    by_file = tilesim.run(file, "h100", {"topology.pe.count": 4})
    given = GEMM | {"m": numpy.int64(256), "n": 256.0, "epilogue": None}
    by_dict = tilesim.run(given, {"extends": "h100", "pe": {"count": 4}})
    assert (by_dict["time_us"], by_dict["pes"]) == (by_file["time_us"], 4)


def test_a_path_is_a_file_even_with_a_bundled_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("h200").write_text("extends: h100\npe: {count: 3}\n")
    assert tilesim.run(GEMM, Path("h200"))["pes"] == 3


def test_keywords_are_options(tmp_path):
    result = tilesim.run("gemm_single_pe", "chiplet", verify=True, report=tmp_path / "run.html")
    assert result["verify"]["passed"]
    assert (tmp_path / "run.html").exists()
    assert "verify" not in tilesim.run("gemm_single_pe", "chiplet", verify=False, report=None)


def test_predict_takes_a_frame_with_gaps_and_gives_rows_for_one():
    frame = pandas.DataFrame([GEMM, GEMM | {"batch": 2}, GEMM | {"m": -1}])
    with pytest.warns(tilesim.TilesimWarning, match=r"cases\[2\]: m is '-1'"):
        rows = pandas.DataFrame(tilesim.predict(frame, "h100", jobs=1))
    assert list(rows["status"]) == ["ok", "ok", "refused"]
    assert rows["predicted_us"][0] == pytest.approx(tilesim.run(GEMM, "h100")["time_us"], rel=1e-4)
    assert rows["reason"][2].startswith("cases[2]")


def test_sweep_takes_lists_ranges_and_the_commands_own_spelling():
    vary = {"workload.m": range(128, 257, 128), "workload.k": "64:128:x2"}
    rows = tilesim.sweep(GEMM, "h100", vary, jobs=1, pareto=["time", "energy"])
    assert [(row["m"], row["k"]) for row in rows] == [(128, 64), (128, 128), (256, 64), (256, 128)]
    assert rows[0]["pareto"] == 1


def test_tune_puts_the_fastest_first():
    rows = tilesim.tune(GEMM, "h100", vary={"workload.stages": [1, 2, 4]}, top=2, jobs=1)
    assert [row["rank"] for row in rows] == [1, 2]
    assert rows[0]["predicted_us"] <= rows[1]["predicted_us"]


def test_a_sweep_over_splits_has_what_model_gives_for_each():
    request = {"model.batch": 2, "model.prompt": 8}
    with pytest.warns(tilesim.TilesimWarning, match="left out 1 of 2"):
        rows = tilesim.sweep(SMALL_LLAMA, "dgx_h100", {"model.pp": [2, 64]}, request, jobs=1)
    alone = tilesim.model(SMALL_LLAMA, "dgx_h100", request, pp=2, jobs=1)
    assert [row["left_out"] for row in rows] == [None, "split"]
    assert rows[0]["tokens_per_s_per_device"] == pytest.approx(alone["tokens_per_s"] / 2)


def test_model_takes_a_config():
    result = tilesim.model(SMALL_LLAMA, "h100", batch=2, prompt=8, generate=1, jobs=1)
    assert (result["family"], result["batch"], result["prompt"]) == ("llama", 2, 8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tilesim.run(GEMM | {"mm": 3}, "h100"), "^workload: unknown key 'mm'"),
        (lambda: tilesim.run("--help", "h100"), "no workload '--help'"),
        (lambda: tilesim.run(GEMM, "h1000"), "Did you mean 'h100'"),
        (lambda: tilesim.run(GEMM, "h100", {"pe.count": 1}), "topology.KEY.KEY=VALUE"),
        (lambda: tilesim.run(GEMM, "h100", ["workload.m=1"]), "must be a dict"),
        (lambda: tilesim.run(GEMM, "h100", verfy=True), "--verfy"),
        (lambda: tilesim.run(GEMM, "h100", format="csv"), "for the command line"),
        (lambda: tilesim.run(3, "h100"), "of type int"),
        (lambda: tilesim.predict([], "h100"), "one or more dicts"),
    ],
)
def test_bad_input_raises_with_the_commands_message(call, message):
    with pytest.raises(tilesim.InputError, match=message):
        call()


def test_a_stuck_program_raises_deadlock():
    steps = [{"receive": "x", "from": "1 - pid", "shape": [1, 8], "dtype": "f16"}]
    steps.append({"send": "x", "to": "1 - pid"})
    with pytest.raises(tilesim.Deadlock, match="wait"):
        tilesim.run({"target_pes": [0, 1], "steps": steps}, "chiplet")


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(tilesim.TilesimWarning, match="cannot act") as caught:
        tilesim.run(GEMM, "h100", {"topology.network.mesh.hop_latency": "10 us"})
    assert caught[0].filename == __file__


def test_results_are_short_at_a_prompt_and_text_stays_text_in_html():
    result = tilesim.run(GEMM | {"name": "<b>mine"}, "h100")
    assert repr(result).startswith("time_us")
    assert "&lt;b&gt;mine" in result._repr_html_()
    rows = tilesim.Rows({"kernel": "same", "m": m} for m in range(1000))
    assert repr(rows).splitlines()[:2] == ["m", "0"]
    assert repr(rows).splitlines()[-2:] == ["In every row: kernel same", "1,000 rows in all"]


def test_a_missing_program_is_named(monkeypatch):
    monkeypatch.setenv("TILESIM_PROGRAM", "no-such-program")
    with pytest.raises(tilesim.Error, match="TILESIM_PROGRAM is 'no-such-program'"):
        tilesim.show("h100")


def test_the_package_and_the_program_are_one_release():
    assert command("--version").stdout.split() == ["tilesim", tilesim.__version__]


def test_importing_needs_only_the_standard_library():
    script = "import sys, tilesim; sys.exit(bool({'numpy', 'torch', 'triton'} & set(sys.modules)))"
    assert python(script).wait() == 0


def live_processes_of(session):
    def is_live_member(stat):
        try:
            state, _, _, its_session, *_ = stat.read_text().rpartition(")")[2].split()
        except OSError:
            return False
        return int(its_session) == session and state != "Z"

    return sum(map(is_live_member, Path("/proc").glob("[0-9]*/stat")))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_an_interrupt_stops_the_program_and_its_workers():
    script = """
import signal, tilesim
signal.signal(signal.SIGINT, signal.default_int_handler)
tilesim.sweep("mosaic_matmul", "h100", {"topology.pe.count": "90:130"}, exact=True, jobs=2)
"""
    user = python(script, start_new_session=True, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: live_processes_of(user.pid) == 4)
    user.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in user.communicate(timeout=30)[1]
    wait_until(lambda: live_processes_of(user.pid) == 0)
