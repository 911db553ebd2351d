"""Measures the drift monitors: python -m benchmarks.drift DATA_FOLDER"""

import argparse
from collections import Counter
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from benchmarks.drift import detectors
from shoal.records.outputs.alerts import DriftKind
from tests.rig import drifting

KINDS = get_args(DriftKind)
_START, _AFTER, _GRADUAL = 20_000, 20_000, 10_000


def heading(first):
    print(f"\n| {first} | {' | '.join(KINDS)} |\n|---|{'--:|' * len(KINDS)}")


def print_counts(name, batches):
    counts = Counter(drift.kind for drift in drifting.Watched().drifts_in(batches))
    print(f"| {name} | {' | '.join(str(counts[kind]) for kind in KINDS)} |", flush=True)


def steady(options):
    heading(f"Alarms in {options.events:,} steady events")
    for stream in (drifting.plain, drifting.awkward, drifting.many_classes):
        print_counts(stream.__name__, drifting.records(stream, options.events, seed=options.seed))


def delays(options):
    heading("Events until the first alarm (median, and runs of 5 with one)")
    for stream in (drifting.shifted, drifting.rebalanced, drifting.handed_over):
        for width in (1, _GRADUAL):
            firsts = {kind: [] for kind in KINDS}
            for seed in range(options.seed, options.seed + 5):
                found = drifting.Watched().drifts_in(
                    drifting.records(stream, _START + _AFTER, _START, width, seed)
                )
                for kind, row in {drift.kind: drift.row for drift in reversed(found)}.items():
                    firsts[kind].append(row - _START)
            cells = [f"{np.median(rows):,.0f} ({len(rows)})" if rows else "none" for rows in firsts.values()]
            print(
                f"| {stream.__name__}, {'abrupt' if width == 1 else 'gradual'} | {' | '.join(cells)} |",
                flush=True,
            )


def real(options):
    heading("Alarms in real streams")
    for path in sorted((options.folder / "streams").glob("*.csv*")):
        frame = pd.read_csv(path)
        labels, features = frame.pop("label").astype(str), frame.astype(object).where(frame.notna(), None)
        rows = [{"features": x, "label": y} for x, y in zip(features.to_dict("records"), labels, strict=True)]
        batches = (rows[first : first + 500] for first in range(0, len(rows), 500))
        print_counts(f"{path.name.partition('.')[0]}, {len(rows):,} events", batches)


def main():
    parts = {"adwin": lambda options: detectors.report(5 * options.events, runs=100)}
    parts |= {part.__name__: part for part in (steady, delays, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds streams/*.csv.gz, each with a column `label`")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--events", type=int, default=1_000_000, help="in each steady stream")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
