"""Hyperparameter tuning and model selection that knows what a fold is."""
