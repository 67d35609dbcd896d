"""`python -m tenfold_app`, which is the `tenfold` command."""

from tenfold_app.cli import main

main()
