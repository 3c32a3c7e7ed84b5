"""Cells on a Dask cluster. A cell's inputs travel with it and its runs come back, so no file system is shared.

A worker lays the files out as they are at home, under a scratch folder, and does the cell as it would be done there.
"""

import io
import operator
import pkgutil
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pbrl_tui.errors import InputError
from pbrl_tui.experiments.cell import LOG, in_new_process
from pbrl_tui.experiments.steps import ScriptStep
from pbrl_tui.settings import Environment, Settings, named_code, source_of
from pbrl_tui.store.files import write_text
from pbrl_tui.store.ledger import code_at, trust
from pbrl_tui.store.run import CHECKPOINT, EXPERIMENT, Run, find_runs, is_run

CONNECT_SECONDS = 10


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from dask.task_spec import Task
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask. Install pbrl's extra of that name: pbrl-tui[dask].") from None
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
        # The scheduler unpickles every task and need not have pbrl, so it is the worker that looks our function up.
        self._work = Task(None, pkgutil.resolve_name, f"{__name__}:{_work.__name__}")

    @property
    def slots(self) -> int:
        """How many cells its workers can do at once."""
        return int(sum(self._client.nthreads().values()))

    def do(self, steps: list[ScriptStep]) -> str:
        """Do a cell's steps on a worker, and return why one failed, if one did."""
        cell, made = Path(steps[0].folder).parent, {Path(step.folder) for step in steps}
        sent = {path for step in steps for path in (*step.inputs, *_code(step))} - made
        parcel = _pack((file for file in _files(sent) if file.name != CHECKPOINT), Path("/"))
        try:
            work = self._client.submit(operator.call, self._work, [asdict(step) for step in steps], parcel, pure=False)
            reason, results = work.result()
        except ModuleNotFoundError as error:
            return f"A worker could not run it: {error}. Install pbrl, with its dask extra, on every worker."
        except Exception as error:
            return f"The cluster could not run it: {type(error).__name__}: {error}"
        cell.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cell, prefix=".") as arrived:
            zipfile.ZipFile(io.BytesIO(results)).extractall(arrived)
            for step in steps:
                if Path(arrived, step.record.name).exists():
                    step.set_aside()
                    for target in (Path(step.folder), step.record):
                        if Path(arrived, target.name).exists():
                            Path(arrived, target.name).rename(target)
                    if is_run(Path(step.folder)):
                        for code in _named_by(step.settings, Run(step.folder).environment):
                            trust(code)  # this user's own script named it
            shutil.move(Path(arrived, LOG), cell / LOG)
        return str(reason)

    def close(self) -> None:
        self._client.close()


def _work(described: list[dict[str, Any]], parcel: bytes) -> tuple[str, bytes]:
    with tempfile.TemporaryDirectory(prefix="pbrl-") as scratch:
        root = str(Path(scratch).resolve())
        zipfile.ZipFile(io.BytesIO(parcel)).extractall(root)
        steps = [_moved(ScriptStep(**each), root) for each in described]
        reason = in_new_process(steps)
        cell = Path(steps[0].folder).parent
        for folder in find_runs(cell):  # what a run remembers of paths must hold at home
            Run(folder).database.write("UPDATE meta SET value = replace(value, ?, '')", root)
            if (script := folder / EXPERIMENT).exists():
                write_text(script, script.read_text(encoding="utf-8").replace(root, ""))
        return reason.replace(root, ""), _pack(_files([cell]), cell)


def _moved(step: ScriptStep, root: str) -> ScriptStep:
    environment = step.environment
    if environment:
        id_ = environment["id"]
        environment = environment | {"id": root * id_.startswith("/") + id_, "folder": root + environment["folder"]}
    arguments = step.with_paths(lambda path, _: root + str(path))
    return replace(step, folder=root + step.folder, arguments=arguments, environment=environment)


def _named_by(settings: Settings, environment: Environment | None) -> list[Environment]:
    return [*filter(None, [environment]), *map(code_at, named_code(settings).values())]


def _code(step: ScriptStep) -> Iterator[Path]:
    """The file, module or package of its environment, learner and policy, with the Python files beside it.

    Those that are installed stay behind.
    """
    for code in _named_by(step.settings, step.where):
        source, folder = source_of(code.id), Path(code.folder)
        top = source.partition(".")[0]
        if source.endswith(".py"):
            yield from (folder / source).resolve().parent.glob("*.py")
        elif top and ((folder / top).is_dir() or (folder / f"{top}.py").is_file()):
            yield from (folder / top, *folder.glob("*.py"))


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    return (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())


def _pack(files: Iterable[Path], base: Path) -> bytes:
    parcel = io.BytesIO()
    with zipfile.ZipFile(parcel, "w", strict_timestamps=False) as archive:
        for file in set(files):
            archive.write(file, file.relative_to(base))
    return parcel.getvalue()
