"""Studies whose trials clients run, each fold under a lease of its own."""
