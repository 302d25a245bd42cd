"""Imbalance and severity on real rigs: python -m benchmarks.rotor DATA"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.detection import burst
from edgeagent.config.monitoring import MonitorSettings
from edgeagent.learn.default_model import build
from edgeagent.learn.model import Model
from edgeagent.monitor.diagnosis import Healthy, diagnose_blocks
from edgeagent.monitor.reading import Verdict
from edgeagent.recordings.manifest import read_manifest


def adi_imbalance(data: Path, model: Model | None) -> Counter:
    """How many records of each kind name imbalance, against the balanced one at the same speed and load."""
    entries = read_manifest(data / "adi/manifest.csv")
    records = {e.path.stem: burst(replace(e, options=replace(e.options, channel="x,y,z"))) for e in entries}
    named: Counter = Counter()
    for name, block in records.items():
        healthy = records[f"{name[:4]}_GoB_GS_BaLo_WA_{name[-4:]}"]
        verdict = diagnose_blocks(
            [block], MonitorSettings(), None, Healthy(partial(list, [healthy])), stand_in=model
        ).verdict
        kind = "balanced" if "_BaLo_" in name else "imbalance"
        named[kind] += verdict.fault == "imbalance" or (kind == "balanced" and "imbalance" in _names(verdict))
        named[f"{kind} records"] += 1
    return named


def _names(verdict: Verdict) -> list[str]:
    return [each.fault for each in verdict.faults]


def pumps(data: Path, model: Model | None) -> tuple[dict[str, list[Verdict]], dict[str, list[Verdict]]]:
    """By label, the verdicts with no baseline, and against the first sound record."""
    records = [(entry.label, burst(entry)) for entry in read_manifest(data / "pumps/manifest.csv")]
    healthy = next(block for label, block in records if label == "normal")
    alone, against = defaultdict(list), defaultdict(list)
    for label, block in records:
        for verdicts, baseline in ((alone, None), (against, Healthy(partial(list, [healthy])))):
            verdicts[label].append(
                diagnose_blocks([block], MonitorSettings(), None, baseline, stand_in=model).verdict
            )
    return alone, against


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real recordings")
    data = parser.parse_args().data
    print("ADI, three axes, records that name imbalance:", dict(adi_imbalance(data, build(data, "adi"))))
    for title, by_label in zip(("no baseline", "against a sound record"), pumps(data, None), strict=True):
        print(f"Pumps, which no model has seen; {title}")
        for label, verdicts in by_label.items():
            print(
                f"  {label}:",
                *(f"{v.state} {'+'.join(_names(v)) or v.fault} {v.health_score};" for v in verdicts),
            )


if __name__ == "__main__":
    main()
