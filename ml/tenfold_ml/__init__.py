"""What server and workers both need: tables, folds, pipelines, metrics and estimates."""
