"""The commands of `tenfold`. Each imports what is heavy only when it runs."""
