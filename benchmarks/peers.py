"""Compares xlrasch with the R packages that peers.R defines, on the same data."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pandas as pd

import xlrasch
from benchmarks.timing import measure_min_time, time_call
from studies.common import SimulationCondition, simulate_responses
from studies.raters import simulate_ratings
from xlrasch.core.arrays import FloatArray

HEADINGS = ("Case", "xlrasch", "Peers", "Times faster", "Target", "Largest difference")


def estimate_with_both_tables(method: str, scores: FloatArray) -> FloatArray:
    """Return the item difficulties. Both lazy tables are evaluated, so that the timing includes them."""
    result = xlrasch.fit(scores, method=method)
    items, _subjects = result.items, result.subjects
    return items.measure.to_numpy()


def estimate_cmle(scores: FloatArray) -> FloatArray:
    """Return the item difficulties. The item table includes standard errors, which the peer also computes."""
    return xlrasch.fit(scores, method="cmle", model="partial_credit").items.measure.to_numpy()


class RatingCondition(NamedTuple):
    subject_count: int
    rater_count: int

    def __str__(self) -> str:
        return f"{self.subject_count:,} x {self.rater_count} raters (2 each) x 5, 0-4"


def simulate_case(condition: SimulationCondition | RatingCondition, seed: int) -> FloatArray:
    """Ratings have the subject's and the rater's number before the scores."""
    if isinstance(condition, SimulationCondition):
        return simulate_responses(condition, seed)
    ratings = simulate_ratings(*condition, 5, seed, severity=1).reset_index()
    return ratings.replace("^[SR]", "", regex=True).to_numpy(float)


def estimate_facets(ratings: FloatArray) -> FloatArray:
    """Return the criteria's difficulties. The timing includes the subject and facet tables."""
    frame = pd.DataFrame(ratings[:, 1:], ratings[:, 0].astype(int)).rename(columns={0: "Rater"})
    result = xlrasch.fit(frame, facets="Rater")
    _subjects, elements = result.subjects, result.table("facets")
    return elements.loc[["criterion"], "measure"].to_numpy()


@dataclass(frozen=True)
class BenchmarkCase:
    """`estimator` and each peer estimate the same parameters, so their results are compared too."""

    name: str
    condition: SimulationCondition | RatingCondition
    estimator: Callable[[FloatArray], FloatArray]
    peer_names: tuple[str, ...]
    target_speedup: float  # relative to the fastest peer


class PeerResult(NamedTuple):
    seconds: float
    version: str
    estimates: FloatArray


_JMLE_PEERS = ("TAM tam.jml", "sirt rasch.jml")
_JMLE_RSM_PEERS = ("TAM tam.jml, RSM",)
_MML_PEERS = ("TAM tam.mml",)
_MML_RSM_PEERS = ("TAM tam.mml, RSM",)
_CMLE_PEERS = ("psychotools raschmodel",)
_CMLE_PCM_PEERS = ("psychotools pcmodel",)
estimate_ucon, estimate_mml = (partial(estimate_with_both_tables, method) for method in ("auto", "mml"))

CASES = (
    BenchmarkCase("UCON", SimulationCondition(20_000, 50), estimate_ucon, _JMLE_PEERS, 20),
    BenchmarkCase("UCON", SimulationCondition(20_000, 50, missing_rate=0.2), estimate_ucon, _JMLE_PEERS, 15),
    BenchmarkCase("UCON", SimulationCondition(5_000, 20, max_score=4), estimate_ucon, _JMLE_RSM_PEERS, 20),
    BenchmarkCase("UCON", SimulationCondition(1_000, 30), estimate_ucon, _JMLE_PEERS, 3),
    BenchmarkCase("CMLE", SimulationCondition(20_000, 50), estimate_cmle, _CMLE_PEERS, 20),
    BenchmarkCase("CMLE", SimulationCondition(5_000, 20, max_score=4), estimate_cmle, _CMLE_PCM_PEERS, 30),
    BenchmarkCase("CMLE", SimulationCondition(1_000, 30, missing_rate=0.1), estimate_cmle, _CMLE_PEERS, 400),
    BenchmarkCase("MML", SimulationCondition(20_000, 50), estimate_mml, _MML_PEERS, 25),
    BenchmarkCase("MML", SimulationCondition(20_000, 50, missing_rate=0.2), estimate_mml, _MML_PEERS, 4),
    BenchmarkCase("MML", SimulationCondition(5_000, 20, max_score=4), estimate_mml, _MML_RSM_PEERS, 10),
    BenchmarkCase("Facets", RatingCondition(2_000, 40), estimate_facets, ("TAM tam.mml.mfr",), 30),
)


def _select_rscript(rscripts: tuple[str, ...], package: str) -> str:
    """Return the first of `rscripts` that can load `package`, or else rscripts[0]."""
    for rscript in rscripts:
        process = subprocess.run([rscript, "-e", f"loadNamespace('{package}')"], capture_output=True)
        if process.returncode == 0:
            return rscript
    return rscripts[0]


def _run_peer(rscripts: tuple[str, ...], peer_name: str, scores: FloatArray, repeats: int) -> PeerResult:
    rscript = _select_rscript(rscripts, package=peer_name.split()[0])
    with tempfile.TemporaryDirectory() as directory:
        csv_path = Path(directory) / "scores.csv"
        np.savetxt(csv_path, scores, fmt="%g", delimiter=",")
        command = [rscript, str(Path(__file__).with_name("peers.R")), peer_name, str(csv_path), str(repeats)]
        process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise click.ClickException(f"{peer_name} failed with --rscript={rscript}:\n{process.stderr}")
    version, seconds, *estimates = process.stdout.split()
    return PeerResult(float(seconds), version, np.array(estimates, dtype=float))


def compare_peers(rscripts: tuple[str, ...], seed: int, repeats: int) -> Iterator[list[str]]:
    """Yield a row per case. The speedup and the largest difference are relative to the fastest peer."""
    for case in CASES:
        scores = simulate_case(case.condition, seed)
        xlrasch_seconds = measure_min_time(partial(time_call, partial(case.estimator, scores)), repeats)
        results = {name: _run_peer(rscripts, name, scores, repeats) for name in case.peer_names}
        fastest_result = min(results.values(), key=lambda result: result.seconds)
        speedup = fastest_result.seconds / xlrasch_seconds
        peer_timings = (
            f"{name} ({result.version}) {result.seconds * 1000:,.0f} ms" for name, result in results.items()
        )
        yield [
            f"{case.name} {case.condition}",
            f"{xlrasch_seconds * 1000:,.1f} ms",
            "; ".join(peer_timings),
            f"{speedup:.1f}",
            f"{case.target_speedup:g}, " + ("met" if speedup >= case.target_speedup else "missed"),
            f"{np.abs(case.estimator(scores) - fastest_result.estimates).max():.4f}",
        ]
