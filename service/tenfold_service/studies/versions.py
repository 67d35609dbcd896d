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


def worker_notice(
    name: str, study: Versions | None, alive: Sequence[Versions]
) -> tuple[str | None, bool]:
    """What a study with work to do should say of the live workers; and if all are kept out."""
    if not alive:
        return "No worker is alive, so nothing is running. Start one with `tenfold worker`.", False
    apart = [found for worker in alive if (found := differences(study, worker))]
    if not apart:
        return None, False
    notice = (
        f"{len(apart)} of {len(alive)} workers are kept out of this study, "
        f"because they have {', '.join(apart[0])}."
    )
    if len(apart) < len(alive):
        return notice, False
    return f"{notice} Start one that matches, or use `tenfold resume {name} --mix-versions`.", True
