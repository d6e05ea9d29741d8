"""Measure speed, memory and coverage, and print Markdown tables. Run it on an idle machine."""

import argparse
from importlib import import_module

from sdpcore.kinds import KINDS

PARTS = ("speed", "service", "brackets", "calibration")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="all but calibration, by default")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--match", default="", help="only the races with this in their title")
    parser.add_argument("--seeds", type=int, default=1000, help="of each calibration study")
    parser.add_argument(
        "--rerun", type=int, default=10_000, help="seeds for a study outside the band; 0 for none"
    )
    options = parser.parse_args()
    for part in [options.part] if options.part else PARTS[:-1]:
        if part == "speed":
            import_module("benchmarks.speed.runner").report(options.kinds, options.match)
        elif part == "calibration":
            import_module("benchmarks.calibration.runner").report(options.kinds, options.seeds, options.rerun)
        else:
            print(f"\n### {part.title()}\n\n| work | measured | target |\n|---|---|---|")
            for row in import_module(f"benchmarks.{part}").measure():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
