"""The page for users of scikit-learn."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "from-scikit-learn.md"


def test_its_examples_run(capsys):
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(example, names)
    assert "svc__C" in capsys.readouterr().out
    assert names["search"].estimate_.method == "nested"
