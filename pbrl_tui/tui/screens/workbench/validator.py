"""Cross-validates the workbench's latest study in the background, so that no key, and no exit, waits for it."""

from collections.abc import Callable
from threading import Lock, Thread

from pbrl_tui.explain.study import Study


class Validator:
    def __init__(self, done: Callable[[], object]) -> None:
        """`done` is called from another thread, once the latest study has its held-out figures."""
        self._done, self._busy = done, Lock()
        self._latest: Study | None = None

    def submit(self, study: Study) -> None:
        self._latest = study
        Thread(target=self._validate, args=(study,), daemon=True).start()

    def _validate(self, study: Study) -> None:
        with self._busy:
            if study is self._latest:
                study.cross_validate()
            if study is self._latest:
                self._done()
