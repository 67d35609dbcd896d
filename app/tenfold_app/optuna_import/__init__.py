"""Brings studies over from Optuna, which these modules need and nothing else does."""
