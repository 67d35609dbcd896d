"""Limits on input, set above real use. docs/commands.md states them for users."""

BODY_BYTES = 16 * 2**20
UPLOAD_BYTES = 2 * 2**30
UNPACKED_BYTES = 8 * 2**30
"""The most that a table may take in memory, unless TENFOLD_TABLE_LIMIT is set."""
COLUMNS = 20_000
NESTING = 48
CONTAINERS = 500_000
"""Lists and objects in one request."""
PARAMETERS = 1_000
CHOICES = 10_000
FAMILIES = 100
GRID_POINTS = 100_000
BATCH = 1_000
PAGE = 1_000
FOLDS = 1_000
RUNS = 100
"""The most `folds`, `outer_folds` or `confirm` of an ask/tell study."""
TAGS = 100
"""Of a study's tags, and of its editors."""
SOURCES = 20
"""The most studies in `start_from`."""
ATTRIBUTE_BYTES = 64 * 2**10
TEXT_CHARACTERS = 10_000
INTEGER = 2**53
"""The largest whole number that every JSON reader keeps exactly."""
COUNT = 2**31 - 1
"""The largest trial number, step, seed or budget."""
