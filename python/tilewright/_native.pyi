from collections.abc import Callable
from typing import Any

VERSION: str

class Trial:
    @property
    def choice(self) -> dict[str, str]: ...
    @property
    def microseconds(self) -> float: ...
    @property
    def estimate(self) -> float: ...
    @property
    def fault(self) -> str: ...

class Kernel:
    """`run` returns False, and `tune` None, if a tensor has to be exported first."""

    def __init__(
        self,
        name: str,
        content: bytes,
        definitions: list[str],
        target: str,
        cache_folder: str,
        tuning_path: str,
        variants: int,
        /,
    ) -> None: ...
    @property
    def manifest(self) -> dict[str, Any]: ...
    @property
    def parameters(self) -> dict[str, str]: ...
    def run(self, args: tuple[object, ...], stream: int | None, sm_budget: int) -> bool: ...
    def tune(
        self,
        args: tuple[object, ...],
        sm_budget: int,
        filter: Callable[[dict[str, str]], bool],
        progress: Callable[[Trial, int, int], bool],
        candidates: int,
        warmup: int,
        repeats: int,
        sizes: dict[str, tuple[int, int]],
        /,
    ) -> list[Trial] | None: ...
    def compile(self) -> tuple[bytes, str]: ...
