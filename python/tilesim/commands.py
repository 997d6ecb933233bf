"""The commands as functions.

Each returns what the command's JSON holds. Keyword arguments are the command's other options:
`verify=True` is `--verify`, `top=5` is `--top 5`, and `kv_dtype="fp8"` is `--kv-dtype fp8`.
"""

import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

from tilesim import process
from tilesim.errors import InputError, warn
from tilesim.inputs import (
    Cases,
    Files,
    Overrides,
    ShardedProgram,
    Source,
    Workload,
    assignments,
    listed,
    spelled,
)
from tilesim.results import Result, Rows

_ROLES = {"model": "model", "show": "input"}
_TEXT_OPTIONS = ("format", "output", "emit", "against", "help")


def run(
    workload: Workload, topology: Source, overrides: Overrides | None = None, **options: object
) -> Result:
    """Simulates one workload.

    >>> run({"op": "gemm", "m": 4096, "n": 4096, "k": 1024}, "h100", {"topology.pe.count": 100})
    >>> run("gpt3_qkv", "chiplet", verify=True, report="run.html")
    """
    result = Result(_call("run", workload, topology, overrides, options))
    if "verify" in result and not result["verify"]["passed"]:
        warn(f"the kernel is wrong: {result['verify']['hazard'] or result['verify']['worst']}")
    return result


def predict(
    cases: Cases, topology: Source, overrides: Overrides | None = None, **options: object
) -> Rows:
    """Simulates each case of a CSV file, a DataFrame or a list of dicts.

    A case that cannot run has its `status` and `reason` set, and does not stop the others.
    """
    return Rows(_call("predict", cases, topology, overrides, options))


def sweep(
    workload: Workload,
    topology: Source,
    vary: Overrides,
    overrides: Overrides | None = None,
    **options: object,
) -> Rows:
    """Simulates a workload or a language model at every combination of the values in `vary`.

    >>> sweep("streamk_gemm", "h100", {"topology.pe.count": [100, 132], "workload.k": "64:512:x2"})
    """
    return Rows(_call("sweep", workload, topology, overrides, options, vary))


def tune(
    workload: Workload,
    topology: Source,
    overrides: Overrides | None = None,
    *,
    vary: Overrides | None = None,
    **options: object,
) -> Rows:
    """Ranks a workload's tilings and schedules, or the points of `vary`, fastest first.

    >>> tune("qwen_attention", "bi_v100", top=3)
    """
    return Rows(_call("tune", workload, topology, overrides, options, vary))


def model(
    config: Source, topology: Source, overrides: Overrides | None = None, **options: object
) -> Result:
    """Simulates a language model's prefill and decoding, from its Hugging Face config.

    >>> model("llama3_8b", "h100", batch=8, prompt=2048)
    >>> model("qwen_moe", "dgx_h100", ep=4, pp=2, batch=64)["tokens_per_s_per_device"]
    """
    return Result(_call("model", config, topology, overrides, options))


def show(
    name: Workload,
    topology: Source | None = None,
    overrides: Overrides | None = None,
    **options: object,
) -> Result:
    """Resolves a topology, workload, style or model, without simulating.

    >>> show("h100")["values"]["pe.count"]["value"]
    """
    return Result(_call("show", name, topology, overrides, options))


def _call(
    command: str,
    subject: Any,
    topology: Source | None,
    overrides: Overrides | None,
    options: Mapping[str, object],
    vary: Overrides | None = None,
) -> Any:
    with tempfile.TemporaryDirectory(prefix="tilesim-") as folder:
        files = Files(folder)
        arguments = [command, *_flags(options)]
        for path, value in assignments("overrides", overrides):
            arguments += ["--set", f"{path}={spelled(value)}"]
        for path, values in assignments("vary", vary):
            arguments += ["--vary", f"{path}={listed(values)}"]
        if topology is not None:
            arguments += ["--topology", files.source("topology", topology)]
        if command == "predict":
            name = files.table(subject)
        elif isinstance(subject, ShardedProgram):
            name = files.steps(subject.to_yaml(topology, overrides, list(vary or ())))
        else:
            name = files.source(_ROLES.get(command, "workload"), subject)
        return process.call([*arguments, "--", name], files.reword)


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name in _TEXT_OPTIONS:
            raise InputError(f"{name} is for the command line: run `tilesim` with {flag} there.")
        if value is True:
            yield flag
        elif value is not None and value is not False:
            yield f"{flag}={listed(value)}"
