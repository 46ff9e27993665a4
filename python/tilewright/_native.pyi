from collections.abc import Callable
from types import ModuleType
from typing import Any

VERSION: str
#: From a kernel's name for a type to the one that array libraries share, in tw_dtype's order.
TYPES: dict[str, str]
_Trial = tuple[dict[str, str], float, float, str]

# nanobind's functions are callable objects. A device comes before its streams.
enable_pytorch: Callable[[ModuleType], None]
set_package_folders: Callable[[list[str]], None]
is_compiling: Callable[[], bool]
stop_compiling: Callable[[], None]
order: Callable[[int, int, int], None]
synchronize: Callable[[int, int], None]
mark: Callable[[int, int], int]
passed: Callable[[int], bool]

class Kernel:
    def __init__(
        self,
        name: str,
        content: bytes,
        definitions: list[str],
        target: str,
        cache_folder: str,
        tuning_path: str,
        variants: int,
        sizes: dict[str, tuple[int, int]],
        kernel: str,
        background_threads: int,
        /,
    ) -> None: ...
    def __call__(self, /, *args: Any, **named: Any) -> Any: ...
    @property
    def parameters(self) -> dict[str, str]:
        """The value of every parameter, whether it was set or not."""
    def _read_manifest(self) -> dict[str, Any]: ...
    def _run_plain(self, args: tuple[object, ...], stream: int | None, sm_budget: int) -> Any: ...
    def _run_for_layer(self, *tensors: object) -> bool: ...
    def _compile(self) -> tuple[bytes, str]: ...

class Call:
    def __init__(
        self, kernel: Kernel, args: tuple[object, ...], stream: int, sms: int, /
    ) -> None: ...
    def complete(self) -> tuple[int, list[list[int]]]: ...
    def run(self) -> None: ...
    def plan(self) -> tuple[int, int, int]: ...
    def tune(
        self,
        filter: Callable[[dict[str, str]], bool],
        progress: Callable[[_Trial, int, int], object],
        candidates: int,
        warmup: int,
        repeats: int,
        sizes: dict[str, tuple[int, int]],
        /,
    ) -> list[_Trial]: ...
