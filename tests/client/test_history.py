import os
import threading

import numpy as np
import pandas as pd
import pytest

from tenfold import limits
from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput, NotFound, TooLarge

SPACE = {
    "x": {"type": "float", "low": 0, "high": 1},
    "kind": {"type": "categorical", "choices": ["=1+1", [1, 2]]},
    "n": {"type": "int", "low": 1, "high": 3, "when": {"kind": ["=1+1"]}},
}


@pytest.fixture
def study(new_study):
    study = new_study(space=SPACE)
    study.add_result({"x": 0.5, "kind": "=1+1", "n": 2}, 2, metrics={"f1": 0.5})
    study.add_result({"x": 0.25, "kind": [1, 2]}, 1, attributes={"note": "é"})
    study.add_trials([{"params": {"x": 1, "kind": [1, 2]}, "pruned": True, "curve": [(1, 9)]}])
    return study


def test_trials_are_filtered_ordered_and_limited(study):
    def numbers(**options):
        return [trial.number for trial in study.trials(**options)]

    assert numbers(state="complete", order_by="value") == [1, 0]
    assert numbers(state=["pruned", "failed"]) == [2]
    assert numbers(min_value=1.5) == [0]
    assert (numbers(limit=2), numbers(limit=0)) == ([0, 1], [])
    assert study.trials(curves=True)[2].curve[0].value == 9
    with pytest.raises(InvalidInput, match="Did you mean 'state'"):
        numbers(stat="complete")
    with pytest.raises(NotFound, match="no trial 9"):
        study.trial(9)


def test_changed_since_gives_only_what_changed(study):
    early = study.ask()
    trials, revision = study.changed_since()
    assert len(trials) == 4
    assert study.changed_since(revision) == ([], revision)
    early.tell(3)
    (changed,), later = study.changed_since(revision)
    assert (changed.number, changed.value) == (3, 3)
    assert later > revision


def test_the_data_frame_has_the_columns_of_an_export(study, tmp_path):
    frame = study.trials_dataframe()
    study.export(tmp_path / "trials.parquet")
    saved = pd.read_parquet(tmp_path / "trials.parquet")
    assert list(frame["params.kind"]) == ["=1+1", [1, 2], [1, 2]]
    assert list(frame) == list(saved)
    for column in "value", "params.x", "params.n", "metrics.f1", "finished_at", "attributes.note":
        pd.testing.assert_series_equal(frame[column], saved[column])
    assert study.trials_dataframe(state="running")["value"].dtype == float


def test_an_export_is_csv_by_default_and_a_failed_one_leaves_the_old_file(study, tmp_path):
    study.export(path := tmp_path / "trials")
    assert pd.read_csv(path)["params.kind"][0] == "'=1+1"
    before = path.read_bytes()
    with pytest.raises(InvalidInput, match="is a folder"):
        study.export(tmp_path)
    with pytest.raises(InvalidInput, match=r"Cannot write .*missing"):
        study.export(tmp_path / "missing" / "trials.csv")
    study.delete()
    with pytest.raises(NotFound):
        study.export(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_an_export_goes_through_a_link_or_a_pipe(study, tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "real")
    study.export(link)
    os.mkfifo(pipe := tmp_path / "pipe")
    (writer := threading.Thread(target=study.export, args=[pipe])).start()
    assert pipe.read_bytes() == (tmp_path / "real").read_bytes()
    writer.join()
    assert link.is_symlink()
    assert pipe.is_fifo()


def test_importances_name_the_parameter_that_matters(new_study):
    study = new_study(space=SPACE)
    assert study.importances() == {}
    study.tell_batch((trial, trial.params["x"]) for trial in study.ask_batch(40))
    assert study.importances()["x"] > 0.8


def test_studies_are_listed_with_filters(client, new_study):
    new_study(name="listed-a", description="50% & more")
    new_study(name="listed-b").pause()
    assert [s.name for s in client.list_studies(search="listed")] == ["listed-b", "listed-a"]
    assert [s.name for s in client.list_studies(search="listed", state="paused")] == ["listed-b"]
    assert [s.name for s in client.list_studies(search="% & m")] == ["listed-a"]


def test_a_file_and_a_data_frame_are_the_same_table(client, tmp_path):
    frame = pd.DataFrame({"size": np.arange(20) / 2, "label": ["a", "b"] * 10})
    frame.to_csv(path := tmp_path / "größe & co.csv", index=False, sep=";", decimal=",")
    from_file = client.upload_dataset(path, ReadOptions(separator=";", decimal=","))
    assert (from_file.rows, from_file.filename) == (20, path.name)
    assert client.upload_dataset(frame.set_axis(frame.index[::-1])).digest == from_file.digest
    assert client.upload_dataset(frame.set_index("size")).digest == from_file.digest
    as_text = client.upload_dataset(str(path), {"text": ["size", "label"]})
    assert [column.type for column in as_text.columns] == ["text", "text"]


def test_a_table_that_cannot_be_sent_is_refused_with_the_cause(client, tmp_path):
    with pytest.raises(InvalidInput, match=r"Cannot read .*missing\.csv"):
        client.upload_dataset(tmp_path / "missing.csv")
    with pytest.raises(InvalidInput, match="column mixed"):
        client.upload_dataset(pd.DataFrame({"mixed": [1, "a"]}))
    with pytest.raises(InvalidInput, match="got ndarray"):
        client.upload_dataset(np.ones((3, 3)))
    with (sparse := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.UPLOAD_BYTES + 1)
    with pytest.raises(TooLarge, match="2,048 MiB"):
        client.upload_dataset(sparse)
