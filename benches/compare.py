"""Times callcost beside a bare loop on the Python SDK, and at ten times each kind of input.

Usage: compare.py MOCK_API_FOLDER [sdk] [tally] [growth]

Needs Node, and `pip install anthropic genai-prices`. CALLCOST names a binary; without it, a release build is made.
"""

import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPEATS = 5
LOG_BYTES = 500_000_000


@dataclass
class Cost:
    cpu: float
    wall: float
    mib: float


def measure(command: Callable[[], list[str]], env: dict[str, str] | None = None, repeats: int = REPEATS) -> Cost:
    """The median of several runs. The command is made anew for each, so that it can name fresh folders."""
    runs = []
    for _ in range(repeats):
        words = command()
        with tempfile.TemporaryFile() as errors:
            started = time.perf_counter()
            child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=errors, env=os.environ | (env or {}))
            _, status, usage = os.wait4(child.pid, 0)
            runs.append(Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024))
            if status != 0:
                errors.seek(0)
                sys.exit(f"{shlex.join(words)} failed:\n{errors.read().decode()}")
    return Cost(*(statistics.median(getattr(run, name) for run in runs) for name in ("cpu", "wall", "mib")))


def row(what: str, ours: float, theirs: float, unit: str, target: str) -> None:
    print(f"| {what} | {ours:.3g} {unit} | {theirs:.3g} {unit} | 1/{theirs / ours:.1f} | {target} |", flush=True)


@contextmanager
def mock_server(folder: Path) -> Iterator[str]:
    with subprocess.Popen(["node", folder / "server.mjs"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def beside_the_sdk(binary: str, mock: Path, scratch: Path) -> None:
    def run(scenario: Path, flags: str) -> list[str]:
        return [binary, "run", str(scenario), "--arm", "direct", "--out", str(scratch / "out"), *flags.split()]

    expense = mock / "scenarios/expense.yaml"
    with mock_server(mock) as url:
        env = {"ANTHROPIC_BASE_URL": f"{url}/loop10", "ANTHROPIC_API_KEY": "unused"}

        def live(trials: int, fixtures: Callable[[], str], repeats: int = REPEATS) -> Cost:
            flags = f"--live --rounds {trials} --concurrency 8 --budget 100 --fixtures"
            return measure(lambda: [*run(expense, flags), fixtures()], env, repeats)

        def sdk(trials: int) -> Cost:
            return measure(lambda: [sys.executable, str(mock / "sdk_loop.py"), f"{url}/loop10", str(trials)])

        one, many = (live(trials, lambda: tempfile.mkdtemp(dir=scratch)) for trials in (1, 200))
        sdk_one, sdk_many = sdk(1), sdk(200)
        live(200, lambda: str(scratch / "kept"), repeats=1)

    # The same shape as loop10: nine calls one after another, then the answer.
    head = expense.read_text().split("    solution:")[0].replace("table: ", f"table: {mock}/scenarios/")
    solution = 'for n in range(1, 10): await get_expenses({"employee_id": f"E0{n}"})\n      print("E07, E14")'
    (scratch / "loop10.yaml").write_text(f"{head}    solution: |\n      {solution}\n")
    replay = measure(lambda: run(expense, f"--fixtures {scratch}/kept"))
    simulate = measure(lambda: run(scratch / "loop10.yaml", f"--simulate --rounds 200 --fixtures {scratch}/none"))
    row("1 live trial, CPU", one.cpu, sdk_one.cpu, "s", "1/40")
    row("200 live trials, CPU", many.cpu, sdk_many.cpu, "s", "1/25")
    row("200 live trials, memory", many.mib, sdk_many.mib, "MiB", "1/2")
    row("Replaying them, wall time", replay.wall, sdk_many.wall, "s", "1/10")
    row("Simulating 200, wall time", simulate.wall, sdk_many.wall, "s", "1/5")


def rows_as_json(count: int, seeded: random.Random) -> str:
    return json.dumps(
        [{"id": f"R{n}", "amount": seeded.randrange(99999), "note": "Filed on time"} for n in range(count)]
    )


def write_log(path: Path, size: int, rows: int) -> None:
    """Exchanges of a tool loop, whose results have about `rows` rows each."""
    seeded = random.Random(1)
    results = [rows_as_json(seeded.randint(rows // 2, rows * 3 // 2), seeded) for _ in range(50)]
    tools = [{"name": "get_rows", "description": "Some rows, as JSON.", "input_schema": {"type": "object"}}]
    with path.open("w") as log:
        while log.tell() < size:
            messages: list[object] = [{"role": "user", "content": "Which rows are late?"}]
            for turn in range(4):
                call = {
                    "type": "tool_use",
                    "id": f"toolu_{seeded.getrandbits(64)}",
                    "name": "get_rows",
                    "input": {"n": turn},
                }
                classes = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
                model = seeded.choice(["claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-4-5"])
                response = {
                    "id": f"msg_{seeded.getrandbits(64)}",
                    "type": "message",
                    "role": "assistant",
                    "model": model,
                }
                request = {"model": model, "max_tokens": 1024, "tools": tools, "messages": messages}
                ending = {
                    "content": [call],
                    "stop_reason": "tool_use",
                    "usage": {c: seeded.randrange(5000) for c in classes},
                }
                log.write(json.dumps({"request": request, "response": response | ending}) + "\n")
                result = {"type": "tool_result", "tool_use_id": call["id"], "content": seeded.choice(results)}
                messages = [*messages, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


def beside_a_plain_tally(binary: str, scratch: Path) -> None:
    log = scratch / "log.jsonl"
    for rows, lines in ((12, "2 KB"), (200, "20 KB")):
        write_log(log, LOG_BYTES, rows)
        ours = measure(lambda: [binary, "tally", str(log), "--out", str(scratch / "out")])
        theirs = measure(lambda: [sys.executable, str(HERE / "plain_tally.py"), str(log)], repeats=1)
        row(f"`tally`, 500 MB in {lines} lines, wall time ({ours.mib:.0f} MiB)", ours.wall, theirs.wall, "s", "1/10")


def write_scenario(
    folder: Path, tools: int = 2, tasks: int = 1, calls: int = 1, rows: int = 200, result_rows: int = 20
) -> None:
    seeded = random.Random(2)
    (folder / "scenarios").mkdir(parents=True)
    with (folder / "scenarios/rows.csv").open("w") as table:
        table.write("group,amount,note\n")
        table.writelines(
            f"G{n // result_rows},{seeded.randrange(99999)},Filed on time\n" for n in range(max(rows, result_rows))
        )
    schema = {"type": "object", "properties": {"group": {"type": "string"}}}
    tool = {
        "description": "Returns a JSON list of {group, amount, note}.",
        "input_schema": schema,
        "source": {"table": "rows.csv"},
    }
    solution = f'for n in range({calls}):\n    rows = await rows_0({{"group": f"G{{n % 10}}"}})\nprint(len(rows))'
    scenario = {
        "model": "claude-sonnet-5-5",
        "max_passes": 2 * calls + 10,
        "max_requests": 2 * calls + 10,
        "tools": [{"name": f"rows_{n}"} | tool for n in range(tools)],
        "tasks": [{"prompt": f"How long is group {n}?", "solution": solution} for n in range(tasks)],
    }
    (folder / "scenarios/s.yaml").write_text(json.dumps(scenario))


def growth(binary: str, scratch: Path) -> None:
    def times(kind: str, size: int) -> list[float]:
        folder = scratch / f"{kind}-{size}"
        write_scenario(folder, **({} if kind == "rounds" else {kind: size}))
        out, rounds = f"--out {folder}/out", size if kind == "rounds" else 1
        commands = (
            f"run {folder} --simulate --rounds {rounds} --record {out}",
            f"run {folder} {out}",
            f"report {folder}/out --out {folder}/again",
            f"tally {folder}/fixtures --out {folder}/tally",
            f"lint {folder}",
            f"check {folder} --out {folder}/check",
            f"advise {folder} --out {folder}/advice",
        )
        return [measure(f"{binary} {command}".split, repeats=3).cpu for command in commands]

    print("\n| Ten times the | simulate | replay | report | tally | lint | check | advise |\n" + "|---" * 8 + "|")
    sizes = {"rounds": 200, "tools": 400, "tasks": 100, "calls": 100, "rows": 100_000, "result_rows": 4000}
    for kind, size in sizes.items():
        small, large = times(kind, size), times(kind, size * 10)
        cells = " | ".join(f"{after:.2f} s, x{after / before:.1f}" for before, after in zip(small, large, strict=True))
        print(f"| {kind.replace('_', ' ')} (to {size * 10:,}) | {cells} |", flush=True)


def main() -> None:
    mock, parts = Path(sys.argv[1]).resolve(), sys.argv[2:] or ["sdk", "tally", "growth"]
    binary = os.environ.get("CALLCOST")
    if binary is None:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=HERE.parent, check=True)
        binary = str(HERE.parent / "target/release/callcost")
    print("| Work | callcost | Python | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        if "sdk" in parts:
            beside_the_sdk(binary, mock, Path(scratch))
        if "tally" in parts:
            beside_a_plain_tally(binary, Path(scratch))
        if "growth" in parts:
            growth(binary, Path(scratch))


if __name__ == "__main__":
    main()
