"""The folders in which runs keep their checkpoints, and their removal."""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tenfold.errors import NotFound
from tenfold.plan import search_index
from tenfold.settings import Settings
from tenfold.trials import OPEN_STATES, Suggestion, TrialInfo

if TYPE_CHECKING:
    from tenfold.client.study_reader import StudyReader

_TRIAL_FOLDER = re.compile(r"(?:outer-(\d{1,3})-)?trial-(\d{1,9})-[0-9a-f]{8}")


def study_folder(study: str, root: Path | None = None) -> Path:
    """The folder of a study's checkpoints. `root` is by default TENFOLD_CHECKPOINTS."""
    root = root or Path(os.environ.get("TENFOLD_CHECKPOINTS") or Settings().home / "checkpoints")
    return root.expanduser().absolute() / study


def run_folder(study: str, run: Suggestion, root: Path | None = None) -> Path:
    """Make the folder of one run, which all of its attempts share."""
    folder = study_folder(study, root) / _trial_name(run.outer, run) / f"fold-{run.fold or 0}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def trial_folder(study: str, trial: TrialInfo, root: Path | None = None) -> Path:
    """The folder that holds those of a trial's runs. It may not exist."""
    return study_folder(study, root) / _trial_name(
        trial.search - 1 if trial.search else None, trial
    )


def _trial_name(outer: int | None, trial: Suggestion | TrialInfo) -> str:
    # The time tells it from the trial of this number on another server, in a deleted study of the
    # same name, or from before a backup was restored.
    created = trial.created_at and trial.created_at.timestamp()
    name = f"trial-{trial.number}-{hashlib.sha256(str(created).encode()).hexdigest()[:8]}"
    return name if outer is None else f"outer-{outer}-{name}"


def remove_losers(study: "StudyReader", root: Path | None = None) -> int:
    """Delete the folders of the study's trials that can no longer win, and give their count."""
    ended = _ended_trials(study, study_folder(study.name, root))
    if not ended:
        return 0
    # Read after the trials, so that one which has just become the best is known as such.
    result = study.result()
    kept = {each.trial for each in [result.best, *result.front] if each}
    losers = [folder for folder, trial in ended.items() if trial.search or trial.number not in kept]
    for folder in losers:
        # Run by run, since the winner of an outer fold may just have started one more.
        for fold in {0, *(run.fold for run in ended[folder].runs)}:
            shutil.rmtree(folder / f"fold-{fold}", ignore_errors=True)  # others may be at it too
        with suppress(OSError):
            folder.rmdir()
    return len(losers)


def _ended_trials(study: "StudyReader", parent: Path) -> dict[Path, TrialInfo]:
    """The study's trials that have a folder and nothing left to run, by their folders."""
    ended: dict[Path, TrialInfo] = {}
    in_use: dict[int, set[int]] = {}
    for folder in parent.glob("*trial-*"):
        if not (named := _TRIAL_FOLDER.fullmatch(folder.name)):
            continue
        outer = None if named[1] is None else int(named[1])
        number, search = int(named[2]), search_index(outer)
        try:
            if search not in in_use:  # one request, however many agents are at work
                in_use[search] = {t.number for t in study.trials(state=OPEN_STATES, search=search)}
            if number in in_use[search]:
                continue
            trial = study.trial(number, search=search)
        except NotFound:
            continue
        states = {trial.state, *(run.state for run in trial.runs)}
        if folder.name == _trial_name(outer, trial) and states.isdisjoint(OPEN_STATES):
            ended[folder] = trial
    return ended
