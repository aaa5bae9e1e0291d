"""Print the test error of hueless and its peers on real datasets, as Markdown tables."""

import argparse
import json
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import loads
import published
from command import read_command_csv, run_command
from peer_models import PEERS
from protocol import Case, Predictions, Predictor, compute_geometric_mean, load_cases, score_case
from tables import print_table

# case name -> metric -> value
Scores = dict[str, dict[str, float]]
ERROR_METRICS = ("curve", "forecast")
# The summary clamps error ratios to this minimum, so that one dataset cannot dominate the mean.
MIN_ERROR_RATIO = 0.25


def make_hueless_predictor(binary: str, *options: str) -> Predictor:
    def predict(case: Case, train: pd.DataFrame, table: pd.DataFrame) -> Predictions:
        y = case.output
        columns = ["-y", y, "-x", ",".join(case.inputs), "--time", case.time]
        with tempfile.TemporaryDirectory() as directory:
            train_path, full_path, model_path = (
                Path(directory, name) for name in ("train.csv", "full.csv", "model")
            )
            train.to_csv(train_path, index=False)
            table.to_csv(full_path, index=False)
            run_command(binary, "fit", train_path, *columns, "-o", model_path, *options)
            prediction = read_command_csv(binary, "predict", model_path, train_path)
            forecast = read_command_csv(binary, "forecast", model_path, full_path)
        return Predictions(
            mean=prediction[f"{y}_fit"].to_numpy(),
            forecast=forecast[f"{y}_forecast"].to_numpy(),
            interval=(prediction[f"{y}_lo"].to_numpy(), prediction[f"{y}_hi"].to_numpy()),
        )

    return predict


def print_report(hueless_scores: Scores, peer_scores: dict[str, Scores]) -> None:
    cases = list(hueless_scores)

    def find_best_peer(case: str, metric: str) -> tuple[float, str]:
        return min((scores[case][metric], peer) for peer, scores in peer_scores.items())

    def format_case_row(case: str) -> list[str]:
        scores = hueless_scores[case]
        peer_mse, peer = find_best_peer(case, "curve")
        peer_forecast_mse, _ = find_best_peer(case, "forecast")
        prediction_cells = [f"{scores['curve']:.3g}", f"{peer_mse:.3g}", peer]
        forecast_cells = [f"{scores['forecast']:.3g}", f"{peer_forecast_mse:.3g}"]
        return [case, *prediction_cells, *forecast_cells, f"{scores['coverage']:.3f}"]

    def compute_mean_seconds(scores: Scores) -> float:
        return float(np.mean([scores[case]["seconds"] for case in cases]))

    def compute_error_ratio(peer: str, metric: str) -> float:
        return compute_geometric_mean(
            [hueless_scores[case][metric] / peer_scores[peer][case][metric] for case in cases]
        )

    def format_peer_row(peer: str) -> list[str]:
        error_ratios = (f"{compute_error_ratio(peer, metric):.2f}" for metric in ERROR_METRICS)
        time_ratio = compute_mean_seconds(hueless_scores) / compute_mean_seconds(peer_scores[peer])
        return [peer, *error_ratios, f"{time_ratio:.2f}"]

    header = ["Dataset and output", "Prediction", "Best peer", "Its name", "Forecast", "Best peer"]
    print_table([*header, "Coverage"], map(format_case_row, cases))
    header = ["Peer", "Prediction MSE ratio", "Forecast MSE ratio", "Time ratio"]
    print_table(header, map(format_peer_row, peer_scores))
    ratios_to_best = {
        metric: [
            max(hueless_scores[case][metric] / find_best_peer(case, metric)[0], MIN_ERROR_RATIO)
            for case in cases
        ]
        for metric in ERROR_METRICS
    }
    coverages = [scores["coverage"] for scores in hueless_scores.values()]
    summary = {
        "curve": compute_geometric_mean(ratios_to_best["curve"]),
        "worst_curve": max(ratios_to_best["curve"]),
        "forecast": compute_geometric_mean(ratios_to_best["forecast"]),
        "seconds": compute_mean_seconds(hueless_scores),
        "coverage": float(np.mean(coverages)),
        "worst_coverage": min(coverages),
    }
    print(json.dumps({key: round(value, 3) for key, value in summary.items()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True, help="the hueless executable")
    parser.add_argument("--data", type=Path, required=True, help="the directory of the datasets")
    parser.add_argument("--only", default="", help="run the cases whose name contains this text")
    parser.add_argument("--seed", default="0", help="the random seed of hueless")
    parser.add_argument("--keep", type=Path, help="a file that caches the peers' scores")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    all_cases = load_cases(Path(__file__).with_name("cases.json"))
    cases = [case for case in all_cases if args.only in case.name]
    cache = json.loads(args.keep.read_text()) if args.keep and args.keep.exists() else {}

    def score_predictor(name: str, predictor: Predictor) -> Scores:
        print(f"scoring {name}", file=sys.stderr)
        return {
            case.name: cache.get(name, {}).get(case.name) or score_case(case, args.data, predictor)
            for case in cases
        }

    has_mgcv = shutil.which("Rscript") or any("mgcv" in name for name in cache)
    if not has_mgcv:
        print("skipping mgcv, because Rscript is not on PATH", file=sys.stderr)
    peer_scores = {
        name: score_predictor(name, predictor)
        for name, predictor in PEERS.items()
        if "mgcv" not in name or has_mgcv
    }
    if args.keep:
        args.keep.write_text(json.dumps(peer_scores))
    hueless_predictor = make_hueless_predictor(args.binary, "--seed", args.seed)
    print_report(score_predictor("hueless", hueless_predictor), peer_scores)
    if not args.only:
        published.print_report(args.binary, args.data)
        loads.print_report(args.binary, args.data / "tetouan_hourly.csv")


if __name__ == "__main__":
    main()
