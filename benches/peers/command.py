"""Runs the hueless command line."""

import io
import subprocess
import sys

import pandas as pd


def run_command(*arguments: object) -> str:
    """Return the command's standard output. Exit with its standard error if it fails."""
    process = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"hueless {arguments[1]} failed: {process.stderr.strip()}")
    return process.stdout


def read_command_csv(*arguments: object) -> pd.DataFrame:
    """Run the command, and parse its standard output as CSV."""
    return pd.read_csv(io.StringIO(run_command(*arguments)))
