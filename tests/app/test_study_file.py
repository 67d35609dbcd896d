import pytest

from tenfold.errors import InvalidInput, TooLarge
from tenfold_app.study_file import load_study_file

SPACE = "space:\n  lr: {type: float, low: 1e-5, high: 1e-1, log: true}\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "study.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_study_file(path)

    return load


def test_values_follow_yaml_1_2_and_dates_stay_text(load):
    spec = load(SPACE + "  c: {type: categorical, choices: [no, on, 2024-01-31, 1:30, true, =]}\n")
    assert spec.space["lr"].low == 1e-5
    assert list(spec.space["c"].choices) == ["no", "on", "2024-01-31", "1:30", True, "="]


def test_windows_files_read_the_same(load):
    assert load("\ufeff" + SPACE.replace("\n", "\r\n")) == load(SPACE)


def test_aliases_and_merges(load):
    spec = load("space:\n  a: &r {type: int, low: 1, high: 8}\n  b: {<<: *r, high: 9}\n")
    assert (spec.space["b"].low, spec.space["b"].high) == (1, 9)


def test_the_dataset_is_relative_to_the_file(load, tmp_path):
    data = load("data: {dataset: in/t.csv, target: 2024, read: {missing: [-999]}}").data
    assert data.dataset == str(tmp_path / "in" / "t.csv")
    assert (data.target, data.read.missing) == ("2024", ["-999"])


def test_a_number_is_kept_as_written_where_text_is_expected(load):
    spec = load(
        "name: 007\ndescription: 2024\ntags: [1.10, v2]\neditors: [1234]\nseed: 007\n"
        "data: {dataset: t.csv, target: 2024.10, drop: [1e3]}"
    )
    assert (spec.name, spec.description, spec.seed) == ("007", "2024", 7)
    assert (spec.tags, spec.editors) == (["1.10", "v2"], ["1234"])
    assert (spec.data.target, spec.data.drop) == ("2024.10", ["1e3"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SPACE + "seed: 1\nseed: 2\n", 'study.yaml: line 4: found duplicate key "seed"'),
        (SPACE + "budget:\n\ttrials: 3\n", "line 4 has a tab"),
        (SPACE + "budget: {trials: 3\n", "from line 3"),
        ("name:\xa0a\n" + SPACE, "line 1 has a no-break space"),
        (SPACE + "samplr: tpe\n", "Did you mean 'sampler'"),
        (SPACE + "seed: !!python/name:os.getpid\n", "line 3: could not determine a constructor"),
        (SPACE + "seed: !!int x\n", "not valid YAML"),
        (SPACE + "seed: &a [*a]\n", "line 3: the alias"),
        (SPACE + "---\n" + SPACE, "line 3: but found another document"),
        ((SPACE + "description: é").encode("cp1252"), "line 3 is not UTF-8"),
        ("# nothing\n", "empty"),
        ("- 1\n", "expected keys and values"),
    ],
)
def test_refusals_name_the_line_or_field(load, content, message):
    with pytest.raises(InvalidInput, match=message):
        load(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(InvalidInput, match="No such file"):
        load_study_file(tmp_path / "absent.yaml")


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [(BOMB, "line 7: with its aliases"), ("[" * 5_000, "nested"), ("#" * 2**21, "1,048,576 bytes")],
    ids=["aliases", "nesting", "bytes"],
)
def test_limits(load, content, message):
    with pytest.raises(TooLarge, match=message):
        load(content)
