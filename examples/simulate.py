"""Writes the simulated tables that the other examples use: visits.csv and sales.csv."""

from pathlib import Path

import numpy as np
import pandas as pd


def visits(rng: np.random.Generator, patients: int = 120) -> pd.DataFrame:
    """Five visits for each patient, who shares an outcome and a height across them.

    Height says nothing about the outcome, but it identifies the patient. Folds that ignore
    `patient` reward a model for remembering it.
    """
    patient = np.repeat(np.arange(patients), 5)
    severity = rng.normal(size=patients)
    died = severity + rng.normal(size=patients) > 0.3
    marker = np.exp(severity[patient] + rng.normal(0, 0.3, len(patient)))
    table = {
        "patient": patient + 1,
        "height": rng.normal(170, 9, patients).round(1)[patient],
        "weight": rng.normal(75, 12, patients).round(1)[patient],
        "ward": rng.choice(["east", "north", "south"], patients)[patient],
        "marker": np.where(rng.random(len(patient)) < 0.05, np.nan, marker.round(2)),
        "died": np.where(died, "yes", "no")[patient],
    }
    return pd.DataFrame(table)


def sales(rng: np.random.Generator, weeks: int = 260) -> pd.DataFrame:
    """Weekly sales, with features that are all known two weeks ahead."""
    week = pd.date_range("2020-01-06", periods=weeks, freq="7D")
    season = np.sin(2 * np.pi * week.day_of_year / 365)
    promotion = rng.random(weeks) < 0.2
    level = 500 + np.cumsum(rng.normal(0, 6, weeks))
    units = pd.Series(level + 60 * season + 80 * promotion + rng.normal(0, 15, weeks)).round()
    table = {
        "week": week,
        "season": season.to_numpy().round(3),
        "promotion": promotion,
        "earlier_mean": units.shift(2).rolling(4).mean(),
        "units": units,
    }
    return pd.DataFrame(table).dropna()


if __name__ == "__main__":
    for make in (visits, sales):
        path = Path(__file__).with_name(f"{make.__name__}.csv")
        make(np.random.default_rng(0)).to_csv(path, index=False)
