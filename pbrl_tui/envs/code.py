"""From the user's own objects, such as a learner, a policy or an environment's factory, to their names and back."""

import re
import sys
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from pbrl_tui.envs.load import import_source
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.settings.code import PROGRAM, located, source_of


def load_object(name: str) -> Any:
    """Import what the user has named. A name that is stored in a run must come through `store.trust`."""
    source, attribute = Path(source_of(located(name))), name.rpartition(":")[2]
    module = import_source(str(source) if source.suffix == ".py" else source.name, source.parent)
    if not hasattr(module, attribute):
        raise InputError(f"There is no {attribute} in {source.name}.{suggest(attribute, vars(module))}")
    return getattr(module, attribute)


def name_of(thing: object) -> str:
    """A name under which `load_object` finds `thing`: in any process if it can be imported, else in this one."""
    own = getattr(thing, "__name__", type(thing).__name__)
    module = sys.modules.get(getattr(thing, "__module__", ""))
    if module and module.__name__ != "__main__" and getattr(module, own, None) is thing and _is_file(module):
        file = Path(str(module.__file__)).absolute()
        return f"{file.parents[module.__name__.count('.') + (file.stem == '__init__')] / module.__name__}:{own}"
    held, stem = vars(program()), re.sub(r"\W", "", own)
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    return f"{PROGRAM}:{next(name for name in names if held.setdefault(name, thing) is thing)}"


def program() -> ModuleType:
    """Holds the objects that cannot be imported. Workers are forked, and so inherit them."""
    return sys.modules.setdefault(PROGRAM, ModuleType(PROGRAM))


def _is_file(module: ModuleType) -> bool:
    """Whether it was imported from a file of its own name."""
    file = Path(getattr(module, "__file__", None) or "")
    stem = file.parent if file.stem == "__init__" else file.parent / file.stem
    return stem.parts[-module.__name__.count(".") - 1 :] == tuple(module.__name__.split("."))
