"""A model reads new rows as it read its training rows, by every route."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
import typer
from packaging.version import parse as parse_version
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import tenfold
from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold_app.commands.predict import predict
from tenfold_ml.model_file import save_model
from tenfold_ml.tables import load_table, read_table, save_table
from tests.pipelines.studies import LOGISTIC, PREPARE, family, fit, make_plan, make_table, node
from tests.tables.test_formats import parquet, workbook

RIDGE = node(".linear_model.Ridge", alpha=1e-9)
RELEASED = Path(__file__).with_name("released_model")


def train(folder, content, target="y", steps=None, **options):
    """The file of a model that is fitted on a table, by default a linear one."""
    (folder / "train").write_bytes(content.encode(options.get("encoding", "utf-8")))
    table = read_table(folder / "train", "train.csv", ReadOptions(**options))
    save_table(table.frame, folder / "stored", table.info.read)
    frame = load_table(folder / "stored")
    data = None if steps else {"task": "regression"}
    plan = make_plan(
        frame, target, data, cv="kfold", models=family(**steps or {"p": PREPARE, "m": RIDGE})
    )
    save_model(fit(plan, frame), plan, folder / "model", folder / "stored")
    return folder / "model"


def command(model, content, *flags):
    """What `tenfold predict` prints for a file: its table as text, and its standard error."""
    path = model.with_name("new")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    app = typer.Typer()
    app.command()(predict)
    ran = CliRunner().invoke(app, [str(model), str(path), *flags], catch_exceptions=False)
    return pd.read_csv(io.StringIO(ran.stdout), dtype=str, keep_default_na=False), ran.stderr


def predicted(model, content, *flags):
    return [round(float(each), 3) for each in command(model, content, *flags)[0]["prediction"]]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """y is 2 * heat (20 on average, or unknown), 100 for a club member, and 1,000 in 00730."""
    rows = [
        f"{heat},{club},{area},{2 * (20 if heat < 0 else heat) + 100 * (club == 'yes') + extra}\n"
        for heat in (10, 15, 25, 30, -99)
        for club in ("yes", "no", "None", "")
        for area, extra in (("00730", 1000), ("41000", 0))
    ]
    return train(
        tmp_path_factory.mktemp("shop"), "heat,club,area,y\n" + "".join(rows), missing=["-99"]
    )


def test_the_words_for_a_gap_are_remembered(shop):
    assert predicted(shop, "heat,club,area\n-99,no,41000\n-99.0,no,41000\n") == [40, 40]
    assert predicted(shop, "heat,club,area\n-99,no,41000\nx,no,41000\n", "--missing", "x") == [
        40,
        40,
    ]
    frame = pd.DataFrame({"heat": [-99], "club": ["no"], "area": ["41000"]})
    assert tenfold.load_model(shop).predict(frame) == pytest.approx([40])


ROWS = [["007", 10, "yes", "00730"], [None] * 4, ["Total", 30, "no", "41000"], ["@A1", *[None] * 3]]
NAMES = ["id", "heat", "club", "area"]
NEW = pd.DataFrame(ROWS, columns=NAMES)


@pytest.mark.parametrize(
    "content",
    [
        NEW.to_csv(index=False),
        "A title, with a comma\n\n" + NEW.to_csv(index=False, sep=";") + "\n\n",
        workbook(data=[[], NAMES, *ROWS]),
        parquet(**{name: [row[i] for row in ROWS] for i, name in enumerate(NAMES)}),
    ],
    ids=["csv", "titled", "xlsx", "parquet"],
)
def test_every_row_gets_one_prediction_in_order(shop, content):
    output, said = command(shop, content, "--keep", "ID", "--keep", "area")
    assert "2 of 4 rows have no value in any of the model's columns" in said
    assert list(output) == ["ID", "area", "prediction"]
    assert output["ID"].tolist() == ["007", "", "Total", "'@A1"]
    values = output["prediction"].astype(float)
    assert [values[0], values[2]] == pytest.approx([1120, 60])
    assert values[1] == values[3]


def test_an_empty_line_of_a_one_column_file_is_a_row(tmp_path):
    model = train(tmp_path, "x,y\n" + "".join(f"{n}.5,{2 * n + 1}\n" for n in range(20)))
    assert predicted(model, 'x\n\n1\n\n""\n2.5\n') == [20, 2, 20, 20, 5]
    assert predicted(model, "x\n1,5\n2,25\n") == [3, 4.5]


@pytest.mark.parametrize("line", ["heat,club,area", "Source: the shop", "Total,,"])
def test_a_row_that_cannot_be_read_is_refused_with_its_line(shop, line):
    with pytest.raises(InvalidInput, match=r"line 3.*--skip 3"):
        command(shop, f"heat,club,area\n10,no,41000\n{line}\n10,no,41000\n")


def test_other_spellings_are_matched_and_unseen_values_counted(shop):
    content = "heat,club,area\n10,YES,730\n10,No.,41000\n10,gold,41000\n10,gold,41000\n"
    output, said = command(shop, content)
    assert output["prediction"][:2].astype(float).tolist() == pytest.approx([1120, 20])
    assert "'club': 2 of 4 rows have a value unseen in training ('gold')" in said
    assert "'YES' to 'yes'" in said
    assert command(shop, "heat,club,area\n10,,41000\n")[1] == ""
    assert "'club' has no values" in command(shop, "heat,club,area\n" + "10,,41000\n" * 20)[1]


def test_categories_that_differ_in_case_alone_stay_apart(tmp_path):
    model = train(tmp_path, "gene,y\n" + "Aa,1.5\naa,20\nAA,300\n" * 10)
    assert predicted(model, "gene\naa\nAa\nAA\n") == [20, 1.5, 300]
    assert "unseen in training ('aA')" in command(model, "gene\naA\n")[1]


def test_columns_that_the_model_does_not_use_never_block_it(shop, tmp_path):
    assert predicted(shop, "a,a,y,heat,club,area\n1,inf,?!,10,no,41000\n") == [20]
    assert predicted(shop, parquet(a=[[1]], b=[b"\xff"], heat=[10], club=["no"], area=[41000])) == [
        20
    ]
    content = "x,unused,y\n" + "".join(f"{n},{n % 3},{2 * n}\n" for n in range(20))
    steps = {"p": node("tenfold.Preprocess", columns=["x"]), "m": RIDGE}
    model = train(tmp_path, content, steps=steps)
    assert predicted(model, "x\n4\n") == predicted(model, "x,unused\n4,word\n") == [8]


@pytest.mark.parametrize("separator", [",", ", "])
def test_a_frame_whose_types_pandas_changed_gives_the_commands_answer(shop, separator):
    content = "heat,club,area\n10,yes,00730\n-99,no,41000\n25,no,\n".replace(",", separator)
    model, frame = tenfold.load_model(shop), pd.read_csv(io.StringIO(content))
    expected = predicted(shop, content)
    assert expected[:2] == [1120, 40]
    for rows in (frame, frame.astype("category"), frame.set_index("heat"), shop.with_name("new")):
        assert model.predict(rows) == pytest.approx(expected, abs=1e-3)
    assert model.pipeline.predict(model.read(frame)) == pytest.approx(expected, abs=1e-3)


def test_a_frame_that_pandas_damaged_is_refused_by_name(shop, tmp_path):
    content = "heat,club,area\n10,None,00730\n"
    model = tenfold.load_model(shop)
    with pytest.raises(InvalidInput, match=r"'club'.*'None'.*keep_default_na"):
        model.predict(pd.read_csv(io.StringIO(content)))
    advised = pd.read_csv(io.StringIO(content), dtype=str, keep_default_na=False)
    assert model.predict(advised) == pytest.approx([1020])
    with pytest.raises(InvalidInput, match="'heat' should hold numbers"):
        model.predict(advised.assign(heat=pd.Timestamp("2024-01-01")))
    twins = tenfold.load_model(train(tmp_path, "code,y\n" + "01,1.5\n001,2\n" * 10))
    with pytest.raises(InvalidInput, match="'code' was text in training"):
        twins.predict(pd.DataFrame({"code": [1]}))


def test_conventions_that_were_worked_out_are_remembered(tmp_path):
    days = pd.date_range("2024-01-01", periods=40)
    amounts = np.random.default_rng(0).integers(1000, 9000, 40)
    lines = [
        f"{day:%d/%m/%Y};{f'{amount:,}'.replace(',', '.')},0;{amount + 10_000 * n}\n"
        for n, (day, amount) in enumerate(zip(days, amounts, strict=True))
    ]
    model = train(tmp_path, "když;sum;y\n" + "".join(lines), encoding="cp1250")
    assert predicted(model, "když;sum\n01/02/2024;1.500\n".encode("cp1250")) == [311_500]
    with pytest.raises(InvalidInput, match="'sum' has fractions"):
        tenfold.load_model(model).predict(pd.DataFrame({"když": ["01/02/2024"], "sum": [1.5]}))
    overridden = ("--dates", "month-first", "--decimal", ".", "--encoding", "utf-8")
    assert predicted(model, "když;sum\n01/02/2024;1.500\n", *overridden) == [10_001.5]
    assert predicted(model, workbook(data=[["když", "sum"], ["01/02/2024", 1.125]])) == [
        310_001.125
    ]


def test_a_table_without_a_header_is_matched_by_position(tmp_path):
    content = "".join(f"{10 * n + n % 3}:{n}:{n % 3}\n" for n in range(20))
    model = train(tmp_path, content, "column_1", header=0, separator=":")
    for new in ("0:4:1\n", "4:1\n", "column_3,column_2\n1,4\n"):
        assert predicted(model, new) == [41]
    assert tenfold.load_model(model).predict(pd.DataFrame([[4, 1]])) == pytest.approx([41])
    with pytest.raises(InvalidInput, match="no header and 4 columns"):
        command(model, "9:0:4:1\n")


def test_one_row_gets_the_types_and_names_of_training(tmp_path):
    rows = "00501,1.5,true,2024-01-31,NA,a,1.5\n9,2,false,,EU,b,2\n" * 10
    model = tenfold.load_model(train(tmp_path, "zip,dose,ok,seen,region,note,y\n" + rows))
    (tmp_path / "new").write_text("Note,extra,ZIP,dose,ok,seen,region\nNA,x1,90210,007,1,,NA\n")
    frame = model.read(tmp_path / "new")
    assert [kind.kind for kind in frame.dtypes] == list("OibMOO")
    expected = {"zip": "90210", "dose": 7, "ok": True, "region": "NA"}
    assert frame.iloc[0].dropna().to_dict() == expected
    odd = model.read(frame.assign(seen=pd.Period("2024-03"), note=pd.cut([1], [0, 2])))
    assert odd.loc[0, ["seen", "note"]].tolist() == [pd.Timestamp("2024-03-01"), "(0, 2]"]
    with pytest.raises(InvalidInput, match=r"lacks 1 column .*'dose'\. If 'doses' is 'dose'"):
        model.read(frame.rename(columns={"dose": "doses"}))


def test_a_classifier_has_probabilities_and_can_be_scored(shop, tmp_path):
    table = make_table()[["age", "dose", "ward", "outcome"]]
    path = train(tmp_path, table.to_csv(index=False), "outcome", {"p": PREPARE, "m": LOGISTIC})
    model, (output, _) = tenfold.load_model(str(path)), command(path, table.to_csv())
    assert list(model.classes_) == ["ill", "well"]
    assert model.predict_proba(table) == pytest.approx(output.to_numpy()[:, 1:].astype(float))
    assert get_scorer("roc_auc")(model, table, table["outcome"]) > 0.95
    assert not hasattr(tenfold.load_model(shop), "predict_proba")


def rewritten(source, target, version, old=b"", new=b""):
    """A model's file as another scikit-learn might have saved it."""
    with zipfile.ZipFile(source) as archive, zipfile.ZipFile(target, "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            if name == "versions.json":
                content = json.dumps(json.loads(content) | {"scikit-learn": version})
            elif name == "schema.json":
                assert old in content
                content = content.replace(old, new)
            copy.writestr(name, content)
    return target


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"StandardScaler"', b'"Gone"', "not loaded"),
        (b'"scale_"', b'"spread_"', "does not predict here as it did"),
        (b"nan_to_num", b"ravel", "does not predict here as it did"),
        (b'"ObjectNode"', b'"NewerNode"', "cannot be loaded"),
    ],
)
def test_other_versions_give_the_same_predictions_or_a_refusal(shop, tmp_path, old, new, message):
    here = tenfold.load_model(shop).versions["scikit-learn"]
    same = rewritten(shop, tmp_path / "same", "9.1")
    assert predicted(same, "heat,club,area\n10,no,41000\n") == [20]
    with pytest.raises(InvalidInput, match=f"{message}.*learn 9.1.*learn {here}.*learn==9.1"):
        tenfold.load_model(rewritten(shop, tmp_path / "other", "9.1", old, new))


def test_a_model_of_the_first_release_predicts_as_it_did_or_names_the_version_it_needs():
    """`expected.csv` is what that release printed for `new.csv`, with scikit-learn 1.9.1."""

    def predict_new_rows():
        return tenfold.load_model(RELEASED / "model.skops").predict_table(RELEASED / "new.csv")

    if parse_version(sklearn.__version__) < parse_version("1.9"):
        with pytest.raises(InvalidInput, match=rf"{sklearn.__version__}.*scikit-learn==1\.9\.1"):
            predict_new_rows()
    else:
        expected = pd.read_csv(RELEASED / "expected.csv")
        pd.testing.assert_frame_equal(predict_new_rows(), expected, rtol=1e-9)


def test_a_file_without_its_categories_still_refuses_a_frame_that_lost_one(shop, tmp_path):
    model = tenfold.load_model(shop)
    del model.pipeline.training_table_
    skops.io.dump(model.pipeline, tmp_path / "oldest")
    frame = pd.read_csv(io.StringIO("heat,club,area\n10,None,x\n"))
    with pytest.raises(InvalidInput, match=r"'club'.*'None'"):
        tenfold.load_model(tmp_path / "oldest").predict(frame)


@pytest.mark.parametrize("target", ["outcome", "cost"])
def test_preprocess_can_be_imported_and_is_the_step_of_a_study(target):
    table = make_table().assign(town=[f"t{n % 40}" for n in range(120)])
    table.loc[::7, ["age", "ward"]] = np.nan
    plan = make_plan(
        table,
        target,
        models=family(
            p=PREPARE,
            m=node(".dummy.DummyRegressor" if target == "cost" else ".dummy.DummyClassifier"),
        ),
    )
    assert plan.target_encoded == ["town"]
    X, step = table[plan.features], fit(plan, table)[0]
    own = tenfold.Preprocess().fit(X.astype({"ward": "category"}), table[target])
    np.testing.assert_allclose(own.transform(X), step.transform(X))
    assert list(own.get_feature_names_out()) == list(step.get_feature_names_out())


def test_preprocess_takes_arrays_and_chosen_columns():
    table = make_table()
    pipeline = make_pipeline(tenfold.Preprocess(["Age", "dose", "ward"]), Ridge())
    assert pipeline.fit(table, table["cost"]).score(table, table["cost"]) > 0.9
    numbers = tenfold.Preprocess().set_output(transform="pandas").fit_transform(np.eye(2))
    assert numbers.to_dict("list") == {"numbers__0": [1, -1], "numbers__1": [-1, 1]}


def opened_with_skops(path):
    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


def test_a_file_opened_with_skops_reads_a_frame_as_the_command_does(shop):
    content = "heat, club, area\n-99, no, 00730\n10, Yes, 41000\n"
    plain = opened_with_skops(shop)
    assert plain.predict(pd.read_csv(io.StringIO(content))) == pytest.approx([1040, 120], abs=1e-3)
    assert predicted(shop, content) == [1040, 120]
    with pytest.raises(InvalidInput, match=r"'club'.*'None'"):
        plain.predict(pd.read_csv(io.StringIO("heat,club,area\n10,None,41000\n")))
    assert list(plain.feature_names_in_) == ["heat", "club", "area"]
    assert (
        plain[:-1].get_feature_names_out().tolist() == plain["p"].get_feature_names_out().tolist()
    )
    assert list(tenfold.load_model(shop).pipeline.named_steps) == ["p", "m"]


@pytest.mark.parametrize(
    ("values", "options", "new", "expected"),
    [
        (["10", "20", "30", "-1"], {"missing": ["-1"]}, "-1", 3),
        (["01", "02", "03", "2A"], {}, "03", 2),
        (["a", "b", "c", "?"], {}, "?", 3),
        (["a", "b", "c", "d"], {}, " D", 3),
        (["1.000", "2.000", "3.000", "4.000"], {"decimal": ",", "separator": ";"}, "1.500", None),
    ],
)
def test_each_thing_that_pandas_misreads_is_mended_or_refused_by_the_file(
    tmp_path, values, options, new, expected
):
    separator = options.get("separator", ",")
    rows = [f"{value}{separator}{y}\n" for y, value in enumerate(values)] * 5
    path = train(tmp_path, f"x{separator}y\n" + "".join(rows), **options)
    frame = pd.read_csv(io.StringIO(f"x\n{new}\n"))
    if expected is None:
        with pytest.raises(InvalidInput, match="'x' has fractions"):
            opened_with_skops(path).predict(frame)
    else:
        by_command = predicted(path, f"x\n{new}\n")
        assert opened_with_skops(path).predict(frame) == pytest.approx(by_command, abs=1e-3)
        assert by_command == [expected]


def test_stray_cells_of_training_are_not_asked_of_new_rows(tmp_path):
    rows = "".join(f"{n},{n},{'a,7' if n == 4 else ','}\n" for n in range(30))
    path = train(tmp_path, "n,y,,\n" + rows)
    output, notes = command(path, "n\n5\n")
    assert float(output["prediction"][0]) == pytest.approx(5, abs=1e-3)
    assert "nameless columns" in notes and "'column_4'" in notes
    assert tenfold.load_model(path).predict(pd.DataFrame({"n": [5]})) == pytest.approx([5])
    with pytest.raises(InvalidInput, match="needs: 'n'"):
        command(path, "m\n5\n")


def test_a_model_of_plain_numbers_needs_no_tenfold(tmp_path):
    with zipfile.ZipFile(train(tmp_path, "n,y\n" + "1,2\n3,4\n5,7\n" * 5)) as archive:
        assert b"tenfold" not in archive.read("schema.json")


@pytest.mark.parametrize(
    ("row", "column"),
    [("5,2500", "rate"), ("5%,2.5", "price"), ("5%,-99999", "price"), ("0.3,9000", None)],
)
def test_numbers_on_another_scale_are_counted(tmp_path, row, column):
    rows = "".join(f"{n}%,{1000 + 200 * (n * 7 % 20)},{n}\n" for n in range(1, 21))
    _, said = command(train(tmp_path, f"rate,price,y\n{rows}"), f"rate,price\n{row}\n")
    far = [line for line in said.splitlines() if "far outside" in line]
    assert [f"'{column}'" in line and "1 of 1 rows" in line for line in far] == [True] * bool(
        column
    )


@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_table_without_a_header_is_scored_on_its_target_wherever_that_stands(tmp_path, place):
    def rows(numbers):
        features = [[n % 7, n % 5] for n in numbers]
        cells = [[*row[:place], 3 * row[0] - row[1], *row[place:]] for row in features]
        return "".join(",".join(map(str, row)) + "\n" for row in cells)

    model = train(tmp_path, rows(range(60)), f"column_{place + 1}", header=0)
    (tmp_path / "new").write_text(rows(range(3, 33)))
    assert tenfold.load_model(model).evaluate(tmp_path / "new").value == pytest.approx(1)


def test_every_column_that_is_lacking_is_named(shop):
    with pytest.raises(InvalidInput, match=r"lacks 2 columns .*'heat'.*'area'\. It has 'club'"):
        command(shop, "club,id\nno,1\n")
