"""The agent's reading of a command and of a program's output."""

import json
import math
import re
from pathlib import Path

import pytest

from tenfold.agent.command import Command, inherited, run_facts, variables
from tenfold.agent.output import Output
from tenfold.errors import InvalidInput
from tenfold.spec import StudySpec
from tenfold.splits import RunPosition
from tenfold.trials import Suggestion
from tenfold.wire import parse

PARAMS = {"lr": 1e-5, "shift": -2e-7, "amp": False, "act": "{lr} $(id); -x", "sizes": [8, 4]}
SPACE = {name: {"type": "categorical", "choices": [value]} for name, value in PARAMS.items()}
SPACE["decay"] = {"type": "float", "low": 0, "high": 1, "when": {"lr": [1e-5]}}
SPEC = parse(StudySpec, {"space": SPACE, "folds": 5, "outer_folds": 3, "seed": 9})
RUN = Suggestion(number=7, attempt=2, params=PARAMS, seed=123, fold=4, step=6)
FACTS = run_facts(SPEC, RUN, Path("/c k"))


@pytest.mark.parametrize(
    ("typed", "given"),
    [
        (["--lr", "{lr}", "--shift", "{shift}"], ["--lr", "1e-05", "--shift", "-0.0000002"]),
        (["{act}", "a={act}"], ["{lr} $(id); -x", "a={lr} $(id); -x"]),
        (["{amp}", "{sizes}", "{amp?--amp}", "{lr?--on}"], ["false", "[8,4]", "--on"]),
        (["--decay", "{decay}", "--decay={decay}", "opt.decay={decay}", "-v"], ["-v"]),
        (["x", "{decay}", "d{decay}.txt", "--outer", "{outer}"], ["x", "", "d.txt"]),
        (
            ["{fold}/{folds}", "--seed={seed}", "{dir}/last.pt"],
            ["4/5", "--seed=123", "/c k/last.pt"],
        ),
        (['{"lr":{lr},"b":{}}', "{ print $1 }"], ['{"lr":1e-05,"b":{}}', "{ print $1 }"]),
        (["{{lr}}", "{{print}}", "a {{lr}} ${lr}"], ["{lr}", "{print}", "a {lr} ${lr}"]),
        (["print(f'{seed}', {lr})"], ["print(f'{seed}', 1e-05)"]),
    ],
)
def test_arguments_are_filled_in(typed, given):
    assert Command(["sh", *typed], SPEC).filled(PARAMS, FACTS) == ["sh", *given]


def test_a_parameter_hides_the_fact_of_its_name():
    assert Command(["sh", "{seed}"], SPEC).filled({"seed": 5}, FACTS) == ["sh", "5"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sh", "--size={size}"], "Did you mean 'sizes'"),
        (["./{act}"], "the server would choose what runs"),
        (["sh train.sh"], "There is no shell"),
        (["no-such-trainer"], "no program 'no-such-trainer'"),
    ],
)
def test_a_bad_command_is_refused_before_any_trial(words, message):
    with pytest.raises(InvalidInput, match=message):
        Command(words, SPEC)


def test_variables_give_the_position_that_split_reads():
    given = variables(FACTS)
    assert RunPosition.from_environment(given) == RunPosition(4, None, "search", 5, 3, 9)
    assert json.loads(given["TENFOLD_TRIAL_PARAMS"]) == PARAMS
    assert (given["TENFOLD_TRIAL_SEED"], given["TENFOLD_TRIAL_LAST_STEP"]) == ("123", "6")


def test_credentials_are_not_inherited_under_any_name():
    token = "tf_0123456789abcdefgh"
    own = {"TENFOLD_TOKEN": token, "AUTH": f"Bearer:{token}", "TENFOLD_TRIAL_OUTER": "1"}
    own |= {"TENFOLD_DATABASE": "postgresql://u:secret@db/x", "PATH": "/test/bin"}
    assert inherited(own, token) == {"PATH": "/test/bin", "PYTHONUNBUFFERED": "1"}
    assert "PATH" in inherited(own, "test")


def printed(data, pattern=None, size=7, objectives=()):
    output = Output(pattern and re.compile(pattern), 0, None, objectives)
    for start in range(0, len(data), size):
        output.write(0, data[start : start + size])
    output.close()
    return output


def test_reports_are_found_among_bars_colours_and_binary_output():
    output = printed(
        b'\xff\x00\r 10%|#\r 90%|####tenfold: {"step": 1, "value": 0.5, "f1": 0.25}\r\n'
        b'INFO \x1b[32mtenfold: {"step": 2, "value": -nan}\x1b[0m\n'
        + '1%\r99%\rdéjà 100%\ntenfold: {"value": 0.125, "note": "inf", "trial": 3}'.encode()
    )
    first, second = output.take_progress()
    assert first == {"step": 1, "value": 0.5, "metrics": {"f1": 0.25}}
    assert math.isnan(second["value"])
    assert output.final == {"value": 0.125, "attributes": {"note": "inf"}, "metrics": {"trial": 3}}
    assert output.tail().split("\n")[2] == "déjà 100%"
    assert "\x1b" not in output.tail()


def test_each_match_is_a_step():
    output = printed(b"loss=0.5, loss=4e-1\nnothing\nloss=0.25.", r"loss=(\S+)")
    steps = [(each["step"], each["value"]) for each in output.take_progress()]
    assert steps == [(1, 0.5), (2, 0.4), (3, 0.25)]
    named = printed(b"epoch 40: 0.5 0.75\n", r"epoch (?P<step>\d+): (\S+) (?P<f1>\S+)")
    assert named.last_step == {"step": 40, "value": 0.5, "metrics": {"f1": 0.75}}


@pytest.mark.parametrize(
    "line", [b"f1 0.5 in 12 with 3", b'tenfold: {"step": 1, "ms": 12, "f1": 0.5, "gb": 3}']
)
def test_objectives_are_read_by_their_names(line):
    pattern = r"f1 (?P<f1>\S+) in (?P<ms>\S+) with (?P<gb>\S+)"
    output = printed(line, pattern, objectives=["ms", "f1"])
    assert output.last_step == {"step": 1, "values": {"ms": 12, "f1": 0.5}, "metrics": {"gb": 3}}


@pytest.mark.parametrize("line", ["{'value': 1}", '{"value": true}', '{"step": 2}', '{"value": '])
def test_an_unreadable_report_counts_only_if_it_is_the_last(line):
    good, bad = b'tenfold: {"step": 1, "value": 1}\n', f"tenfold: {line}\n".encode()
    assert "cannot be read" in printed(good + bad).unreadable
    assert printed(bad + good).unreadable is None


def test_a_line_without_end_is_not_kept():
    output = printed(b"x" * 3_000_000 + b'\ntenfold: {"value": 2}\n', size=2**16)
    assert (output.final, len(output.tail())) == ({"value": 2}, 10_000)


@pytest.mark.parametrize(
    ("arguments", "left_out"),
    [
        (["--lr={lr}", "{amp?--amp}", "{act} {sizes}", "{{shift}}"], ["decay", "shift"]),
        (["{lr}", "{params}"], []),
        (["{dir}"], []),
    ],
)
def test_parameters_that_a_command_forgets_are_found(arguments, left_out):
    assert Command(["sh", *arguments], SPEC).left_out() == left_out
