"""Scores from different library versions are not comparable, so a study keeps to one set."""

from collections.abc import Mapping, Sequence

Versions = Mapping[str, str]


def differences(study: Versions | None, worker: Versions) -> list[str]:
    """The libraries that both have, in different versions, in words."""
    return [
        f"{library} {worker[library]} where the study has {version}"
        for library, version in (study or {}).items()
        if worker.get(library, version) != version
    ]


def worker_notice(study: Versions | None, alive: Sequence[Versions]) -> str | None:
    """What a study that has work to do should say about the live workers."""
    if not alive:
        return "No worker is alive, so nothing is running. Start one with `tenfold worker`."
    apart = [found for worker in alive if (found := differences(study, worker))]
    if not apart:
        return None
    notice = (
        f"{len(apart)} of {len(alive)} workers are kept out of this study, "
        f"because they have {', '.join(apart[0])}."
    )
    if len(apart) == len(alive):
        notice += " Start a worker that matches, or use `tenfold resume --mix-versions`."
    return notice
