"""Time hueless against its peers, and on datasets of many shapes. Prints Markdown tables."""

import argparse
import tempfile
import warnings
from pathlib import Path

import edge_cases
import scaling
from peer_timings import BENCHMARKS, Paths
from tables import print_table
from workloads import format_duration


def main() -> None:
    sections = [*BENCHMARKS, "commands", "hard", "methods"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the hueless executable")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    with tempfile.TemporaryDirectory() as directory:
        paths = Paths(args.binary, Path(directory))
        benchmarks = (benchmark for name, benchmark in BENCHMARKS.items() if name in args.only)
        rows = (
            [
                timing.task,
                format_duration(timing.peer_seconds),
                format_duration(timing.hueless_seconds),
                f"{timing.peer_seconds / timing.hueless_seconds:.1f}×",
                timing.check,
            ]
            for benchmark in benchmarks
            for timing in benchmark(paths)
        )
        print_table(["Task; peer", "Peer", "hueless", "Speedup", "Check"], rows)
        if "commands" in args.only:
            print_table(scaling.COMMAND_HEADER, scaling.time_commands(args.binary, paths.scratch))
        if "hard" in args.only:
            print_table(edge_cases.HEADER, edge_cases.time_edge_cases(args.binary, paths.scratch))
        if "methods" in args.only:
            print_table(scaling.METHOD_HEADER, scaling.time_methods(paths.scratch))


if __name__ == "__main__":
    main()
