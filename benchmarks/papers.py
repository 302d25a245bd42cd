"""Both papers' tables, in Markdown, with our figures beside theirs."""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from benchmarks.paper_rivals import rivals
from benchmarks.paper_tasks import MDE, SIZES, TEN, TYPES, write_tasks
from edgeagent.learn.distances import squared_distances
from edgeagent.learn.evaluation import evaluate
from edgeagent.learn.examples import Examples, Extractor, read_examples
from edgeagent.learn.features import WindowSpec
from edgeagent.learn.kelm import Kelm
from edgeagent.learn.methods import Method, OptimizerName
from edgeagent.learn.optimizers.catalogue import optimizer_by_name
from edgeagent.learn.optimizers.krill import novel_krill_herd
from edgeagent.learn.pnn import Pnn
from edgeagent.learn.splits import held_out_parts
from edgeagent.learn.training import fit_scaling
from edgeagent.learn.tuning import Objective, Recipe
from edgeagent.signals import Floats

PAPERS_PERCENT = {SIZES: "94.90", TYPES: "96.15", MDE: "98.33"}
PNN_VARIANTS: dict[str, tuple[OptimizerName | None, str, str]] = {
    "ICOA-PNN": ("icoa", PAPERS_PERCENT[SIZES], PAPERS_PERCENT[TYPES]),
    "PSO-PNN": ("pso", "93.90", "95.85"),
    "FA-PNN": ("firefly", "93.10", "95.10"),
    "CSO-PNN": ("chicken", "93.40", "94.75"),
    "GWO-PNN": ("grey-wolf", "93.45", "93.80"),
    "PNN, width 0.1": (None, "92.55", "95.15"),
    "COA-PNN": ("coa", "", ""),
    "Grid": ("grid", "", ""),
}
PLAIN_ITD = WindowSpec(ensemble_size=1, noise_ratio=0.0)
CEITDAN = WindowSpec()

Rows = Iterator[list[str]]


@dataclass(frozen=True)
class NoisyExtractor(Extractor):
    """Noise goes in after resampling, which would otherwise clean the 48 kHz record alone."""

    snr_db: float = np.inf
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def entropy_vector(self, window: Floats) -> Floats:
        noise = self.rng.normal(scale=window.std() * 10 ** (-self.snr_db / 20), size=len(window))
        return super().entropy_vector(window + noise)


class Trial(NamedTuple):
    """One split by window, scaled by its training part."""

    seed: int
    training: Examples
    test: Examples
    objective: Objective

    def accuracy(self, classifier: Kelm | Pnn) -> float:
        labels, classes = np.unique(self.training.labels, return_inverse=True)
        squared = squared_distances(self.test.vectors, self.training.vectors)
        answers = classifier.fit(self.training.vectors, classes).scores(squared).argmax(axis=1)
        return float(np.mean(labels[answers] == self.test.labels))

    def tuned_accuracy(self, name: OptimizerName | None) -> float:
        if name is None:
            return self.accuracy(Pnn(width=0.1))
        return self.accuracy(self.objective.search(optimizer_by_name(name), self.seed).classifier)


def percent(shares: Iterable[float]) -> str:
    values = 100 * np.fromiter(shares, float)
    return f"{values.mean():.1f} ± {values.std():.1f}"


class Tables:
    def __init__(self, manifests: dict[str, Path], seeds: int) -> None:
        self.manifests, self.seeds = manifests, range(seeds)
        self.examples, self.trials = cache(self._examples), cache(self._trials)

    def _examples(
        self,
        task: str,
        method: Method,
        window: WindowSpec = CEITDAN,
        three: bool = False,
        snr_db: float = np.inf,
    ) -> Examples:
        return read_examples(self.manifests[task], NoisyExtractor(method, window, three, snr_db))

    def _trials(self, task: str, method: Method, min_max: bool, three: bool = False) -> list[Trial]:
        examples, trials = self.examples(task, method, three=three), []
        for seed in self.seeds:
            (held,) = held_out_parts(examples, "window", np.random.default_rng(seed))
            scaling = fit_scaling(examples.select(~held), Recipe(min_max=min_max))
            scaled = replace(examples, vectors=scaling.apply(examples.vectors))
            trials.append(
                Trial(seed, scaled.select(~held), scaled.select(held), Objective(scaled.select(~held), seed))
            )
        return trials

    def accuracy(self) -> Rows:
        yield ["Task", "Method", "Split", "Paper", "Right", "`unknown`", "Right, forced"]
        runs = [
            (task, "mde-kelm" if task == MDE else "rcmae-pnn", "window", False) for task in PAPERS_PERCENT
        ]
        runs += [
            (TEN, method, split, False)
            for split in ("window", "load", "bearing")
            for method in get_args(Method)
        ]
        runs += [(TEN, method, "bearing", True) for method in ("rcmae-pnn", "mde-kelm")]
        for task, method, split, min_max in runs:
            result = evaluate(self.examples(task, method), split, Recipe(min_max=min_max), self.seeds)
            yield [
                f"`{task}`",
                f"`{method}{' --min-max' * min_max}`",
                split,
                PAPERS_PERCENT.get(task, ""),
                percent(result.accuracies),
                f"{100 * result.unknown_share:.1f}",
                percent(result.forced_accuracies),
            ]

    def pnn_variants(self) -> Rows:
        forms = ("paper", "three features, min-max", "default")
        yield ["Variant", *(f"{task}: {form}" for task in ("Sizes", "Types") for form in forms)]
        for variant, (name, *papers) in PNN_VARIANTS.items():
            row = [variant]
            for task, paper in zip((SIZES, TYPES), papers, strict=True):
                both = [self.trials(task, "rcmae-pnn", as_paper, as_paper) for as_paper in (True, False)]
                row += [paper, *(percent(trial.tuned_accuracy(name) for trial in trials) for trials in both)]
            yield row

    def kelm_rivals(self) -> Rows:
        yield ["Classifier", "Min-max", "Whitened (default)"]
        tuned: dict[str, OptimizerName] = {"NKH-KELM": "nkh", "KH-KELM": "kh", "Grid KELM": "grid"}
        cells = defaultdict(list)
        for min_max in (True, False):
            shares = defaultdict(list)
            for trial in self.trials(MDE, "mde-kelm", min_max):
                for title, name in tuned.items():
                    shares[title].append(trial.tuned_accuracy(name))
                for title, rival in rivals(trial.seed).items():
                    rival.fit(trial.training.vectors, trial.training.labels)
                    shares[title].append(rival.score(trial.test.vectors, trial.test.labels))
            for title, values in shares.items():
                cells[title].append(percent(values))
        yield from ([title, *row] for title, row in cells.items())

    def impulse(self) -> Rows:
        yield ["Search", "Cost x 1000 after 10 iterations", "At the end", "Settings tried", "Right, forced"]
        nkh = optimizer_by_name("nkh")
        searches = {"Grid, 17 x 17": optimizer_by_name("grid"), "KH": optimizer_by_name("kh")}
        for impulse in np.linspace(0, 1, 11):
            searches[f"NKH, impulse {impulse:.1f}"] = nkh._replace(
                steps=partial(novel_krill_herd, impulse=impulse)
            )
        trials = self.trials(MDE, "mde-kelm", False)
        for title, optimizer in searches.items():
            found = [trial.objective.search(optimizer, trial.seed, full_budget=True) for trial in trials]
            costs = 1000 * np.array([(tuning.history[:10][-1], tuning.history[-1]) for tuning in found]).T
            yield [
                title,
                *(f"{values.mean():.2f} ± {values.std():.2f}" for values in costs),
                f"{np.mean([tuning.settings_tried for tuning in found]):.0f}",
                percent(
                    trial.accuracy(tuning.classifier) for trial, tuning in zip(trials, found, strict=True)
                ),
            ]

    def decomposition(self) -> Rows:
        yield ["Task", "Split", "Added noise", "CEITDAN", "Plain ITD"]
        runs = [(task, "window", snr_db) for snr_db in (np.inf, 0) for task in (SIZES, TYPES, TEN)]
        for task, split, snr_db in [*runs, (TEN, "bearing", np.inf)]:
            both = [
                self.examples(task, "rcmae-pnn", window, snr_db=snr_db) for window in (CEITDAN, PLAIN_ITD)
            ]
            figures = [percent(evaluate(each, split, seeds=self.seeds).forced_accuracies) for each in both]
            yield [f"`{task}`", split, f"{snr_db} dB" if np.isfinite(snr_db) else "none", *figures]

    def noise(self) -> Rows:
        runs = [(SIZES, "rcmae-pnn"), (TYPES, "rcmae-pnn"), (MDE, "rcmae-pnn"), (MDE, "mde-kelm")]
        yield ["Signal to noise", *(f"`{method}` on `{task}`" for task, method in runs)]
        for snr_db in range(10, -5, -2):
            results = [
                evaluate(self.examples(*run, snr_db=snr_db), "window", seeds=self.seeds) for run in runs
            ]
            yield [f"{snr_db:+d} dB", *(percent(result.forced_accuracies) for result in results)]


def main() -> None:
    names = ["accuracy", "pnn_variants", "kelm_rivals", "impulse", "decomposition", "noise"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds cwru/")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tables", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables = Tables(write_tasks(args.data, Path(folder)), args.seeds)
        for name in args.tables:
            print(f"\n## {name}\n")
            for number, row in enumerate(getattr(tables, name)()):
                print("|", " | ".join(row), "|", flush=True)
                if number == 0:
                    print("| --- " * len(row) + "|")


if __name__ == "__main__":
    main()
