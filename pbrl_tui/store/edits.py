"""Keeps a run's reward.pbrl and its stored versions in step."""

from pbrl_tui.store.files import write_text
from pbrl_tui.store.run import RULES, Run
from pbrl_tui.store.versions import Version


def publish(run: Run, version: Version) -> bool:
    """Make `version` the run's reward. False, with nothing stored, if its revision is taken: fit again."""
    with run.database.transaction():
        if version.revision != len(run.versions) + 1:
            return False
        run.versions.add(version)
    write_text(run.folder / RULES, version.text)
    return True


def adopt(run: Run) -> None:
    """If a person has changed reward.pbrl, store that as a new version. The engine calls this a few times a second."""
