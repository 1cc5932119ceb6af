"""Print the benchmark table: `python -m benchmarks.run [MODULE[:WORDS]]...`."""

import json
import subprocess
import sys
from dataclasses import asdict
from importlib import import_module

from benchmarks.harness import Case, Timing, Work, measure

MODULES = (
    *("commands", "holds", "readers", "pages"),
    *("loans", "markets", "sentiment", "credit", "herding", "vulnerability"),
)
HEADER = ("Case", "Size", "Time", "Peak MiB", "Peer", "Peer's time", "Ratio", "Target")


def cases(module: str) -> list[Case]:
    return import_module(f"benchmarks.{module}").CASES


def measure_apart(module: str, index: int) -> Timing:
    command = [sys.executable, "-m", "benchmarks.run", "--one", module, str(index)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Timing(**json.loads(output.splitlines()[-1]))


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def verdict(case: Work, timing: Timing, ratio: float) -> str:
    targets = []
    if case.target_ratio:
        targets.append((f"{case.target_ratio:g}×", ratio >= case.target_ratio))
    if case.target_seconds:
        targets.append((duration(case.target_seconds), timing.seconds <= case.target_seconds))
    if case.target_mib:
        targets.append((f"{case.target_mib:g} MiB", timing.peak_mib <= case.target_mib))
    return ", ".join(f"{target} {'met' if met else '**missed**'}" for target, met in targets)


def cells(case: Work, timing: Timing) -> tuple[str, ...]:
    ratio = (timing.peer_seconds or 0) / timing.seconds
    shown = f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2f}×"
    peer = (case.peer, duration(timing.peer_seconds), shown) if timing.peer_seconds else ("",) * 3
    peak = f"{timing.peak_mib:,.0f}" if timing.peak_mib else ""
    ours = (case.name, case.size, duration(timing.seconds), peak)
    return (*ours, *peer, verdict(case, timing, ratio))


def print_row(row: tuple[str, ...]) -> None:
    print(f"| {' | '.join(row)} |", flush=True)


def print_header() -> None:
    print_row(HEADER)
    print_row(("---",) * len(HEADER))


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--one"]:
        print(json.dumps(asdict(measure(cases(arguments[1])[int(arguments[2])]))))
        return
    print_header()
    for selection in arguments or MODULES:
        module, _, words = selection.partition(":")
        for index, case in enumerate(cases(module)):
            if words in f"{case.name} {case.size}":
                print_row(cells(case, measure_apart(module, index)))


if __name__ == "__main__":
    main(sys.argv[1:])
