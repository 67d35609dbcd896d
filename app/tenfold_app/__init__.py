"""The `tenfold` command and embedded mode: where service and worker are wired together."""
