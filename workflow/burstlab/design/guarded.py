"""Planning that touches the file system under test, which may have stopped answering."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Concatenate, ParamSpec, TypeVar

from burstlab.design.study import Study
from burstlab.machine.filesystems.hung import unless_hung

P = ParamSpec("P")
T = TypeVar("T")


def guarded(function: Callable[Concatenate[Study, P], T]) -> Callable[Concatenate[Study, P], T]:
    """Make a function of a study raise Hung where it would hang. It runs in another process."""

    @wraps(function)
    def call(study: Study, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return unless_hung(study.probed_paths, partial(function, study, *arguments, **keywords))

    return call
