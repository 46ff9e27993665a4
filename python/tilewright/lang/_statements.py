"""Python's statements."""

import ast
import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FunctionType

from tilewright.lang._control import (
    Carried,
    Unbound,
    Variables,
    branch,
    loop_for,
    loop_while,
    read_condition,
)
from tilewright.lang._expressions import Evaluator, admit, refuse
from tilewright.lang._library import check
from tilewright.lang._loops import Grid, Range, Steps, Walk, close_grid
from tilewright.lang._memory import Place, Tensor
from tilewright.lang._program import current
from tilewright.lang._types import Refusal
from tilewright.lang._values import Value, as_value, is_numeric

#: The variable that holds what a function returns.
_RESULT = "result "
_DEEPEST_CALL, _LONGEST = 32, 5000


def _walk(nodes: Sequence[ast.AST], stop_at: type | tuple[type, ...] = ()) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, stop_at):
            yield from _walk(list(ast.iter_child_nodes(node)), stop_at)


def _list_assigned(nodes: Sequence[ast.AST]) -> list[str]:
    names = (n for n in _walk(nodes) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return list(dict.fromkeys(name.id for name in names))


def _is_argument(name: str, value: object) -> bool:
    return isinstance(value, Tensor) and value.argument == name


def _may_leave(node: ast.If) -> bool:
    inner = _walk([node], (ast.For, ast.While))
    return any(isinstance(each, ast.Return | ast.Continue) for each in inner)


class Walker(Evaluator):
    """Emits one call of a function."""

    def run(self) -> object:
        self.variables[_RESULT] = None
        self._run(self.source.definition.body)
        if isinstance(result := self.variables[_RESULT], Unbound):
            raise Refusal(f"what {self.function.__name__} returns {result.reason}")
        return result

    def inline(self, function: FunctionType, args: list[object], named: Variables) -> object:
        if len(current().stack) > _DEEPEST_CALL:
            raise Refusal(f"calls are limited to {_DEEPEST_CALL} deep")
        # A notebook that reloads a module changes its functions in place.
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, part):
                self.reads.attribute(function, part)
        bound = inspect.signature(function, follow_wrapped=False).bind(*args, **named)
        bound.apply_defaults()
        variables = {name: admit(name, value) for name, value in bound.arguments.items()}
        return Walker(function, variables, self.reads).run()

    def _run(self, statements: Sequence[ast.stmt]) -> None:
        """What follows an `if` that may return or continue goes into its arms."""
        for i, node in enumerate(statements):
            with self.at(node):
                current().length += 1
                if current().length > _LONGEST:
                    raise Refusal(
                        f"a kernel is limited to {_LONGEST} statements, written out. What follows "
                        "nested 'if's that return or continue counts twice; join them with 'and'"
                    )
                if isinstance(node, ast.If):
                    self._branch(node, rest := statements[i + 1 :] if _may_leave(node) else ())
                    if rest:
                        return
                elif isinstance(node, ast.Return):
                    self.variables[_RESULT] = node.value and self.evaluate(node.value)
                    return
                elif isinstance(node, ast.Continue):
                    return
                elif method := getattr(self, f"_run_{type(node).__name__.lower()}", None):
                    method(node)
                else:
                    raise refuse(node)

    def _branch(self, node: ast.If, rest: Sequence[ast.stmt]) -> None:
        yes, no = (self._arm([*arm, *rest]) for arm in (node.body, node.orelse))
        test, before = self.evaluate(node.test), self.variables
        self.variables = branch(test, lambda: yes(before), lambda: no(before))

    def _arm(
        self, statements: Sequence[ast.stmt], enter: Callable[[], None] = lambda: None
    ) -> Callable[[Variables], Variables]:
        def run(variables: Variables) -> Variables:
            self.variables = dict(variables)
            enter()
            self._run(statements)
            return self.variables

        return run

    def _run_pass(self, node: ast.Pass) -> None:
        pass

    def _run_expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _run_assert(self, node: ast.Assert) -> None:
        test = self.evaluate(node.test)
        is_known = isinstance(test, int | float) or not is_numeric(test)
        if is_known and read_condition(test):
            return
        message = self.evaluate(node.msg) if node.msg else ast.unparse(node.test)
        if is_known:
            raise Refusal(f"assertion failed: {message}")
        if not isinstance(message, str):
            raise Refusal(f"an assertion's message must be a string, not {message!r}")
        # The GPU's report has no other way to name the Python line.
        origin = current().stack[-1]
        check(as_value(test), f"{message} ({Path(origin.file).name}:{origin.number})")

    def _run_assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self._assign(target, value)

    def _run_augassign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Subscript):
            place = self._find_place(node.target)
            place.store(self.combine_with(node.op, place.load(), node.value))
        else:
            old = self.evaluate(node.target)
            self._assign(node.target, self.combine_with(node.op, old, node.value))

    def _find_place(self, target: ast.Subscript) -> Place:
        if not isinstance(tensor := self.evaluate(target.value), Tensor):
            raise Refusal("only a tensor's elements can be assigned; for a tile's, use where()")
        return Place(tensor, self.evaluate(target.slice))

    def _assign(self, target: ast.expr, value: object) -> None:
        if isinstance(target, ast.Name):
            if _is_argument(target.id, self.variables.get(target.id)):
                raise Refusal(f"this hides the tensor {target.id}; to write it, give its indices")
            self.variables[target.id] = value
            if isinstance(value, Value):
                current().hints.setdefault(value.name, target.id)
        elif isinstance(target, ast.Subscript):
            self._find_place(target).store(value)
        elif not isinstance(target, ast.Tuple):
            raise Refusal(f"a kernel cannot assign to {ast.unparse(target)}")
        elif not isinstance(value, tuple) or len(value) != len(target.elts):
            raise Refusal(f"{value!r} cannot be unpacked into {len(target.elts)} names")
        else:
            for inner, each in zip(target.elts, value, strict=True):
                self._assign(inner, each)

    def _check_loop(self, node: ast.For | ast.While) -> None:
        if node.orelse:
            raise Refusal("a kernel cannot hold a loop's 'else'")
        for each in _walk(node.body):
            if isinstance(each, ast.Return):
                with self.at(each):
                    raise Refusal("a kernel cannot hold 'return' in a loop; 'continue' ends a trip")

    def _run_while(self, node: ast.While) -> None:
        def test(variables: Variables) -> object:
            self.variables = variables
            return self.evaluate(node.test)

        self._check_loop(node)
        carried = Carried(self.variables, _list_assigned(node.body))
        self.variables = loop_while(carried, test, self._arm(node.body))

    def _run_for(self, node: ast.For) -> None:
        self._check_loop(node)
        over = self.evaluate(node.iter)
        if isinstance(over, tuple):
            for each in over:
                self._assign(node.target, each)
                self._run(node.body)
        elif isinstance(over, Grid):
            self._run_grid(node, over)
        elif isinstance(over, Steps | Range):
            self._run_loop(node, over)
        else:
            raise Refusal(f"'for' takes grid(), steps(), range() or a tuple, not {over!r}")

    def _run_loop(self, node: ast.For, over: Steps | Range) -> None:
        walk = Walk(over, ast.unparse(node.target), is_grid=False)
        counter = current().declare(
            walk.name, current().sources_of(" ".join(map(str, walk.bounds)))
        )
        targets = _list_assigned([node.target])
        outside = self.variables | dict.fromkeys(targets, Unbound("has no value after its loop"))
        carried = Carried(outside, [n for n in _list_assigned(node.body) if n not in targets])
        body = self._arm(node.body, lambda: self._assign(node.target, walk.enter(counter)))
        self.variables = loop_for(counter, walk.bounds, carried, body)

    def _run_grid(self, node: ast.For, over: Grid) -> None:
        program = current()
        if program.is_past_grid or program.region is not program.body:
            raise Refusal("a kernel has one grid, outside its loops and branches; use steps()")
        targets = node.target.elts if isinstance(node.target, ast.Tuple) else [node.target]
        if len(targets) != len(over.axes):
            raise Refusal(f"this grid has {len(over.axes)} axes, and takes a name for each")
        pairs = zip(over.axes, targets, strict=True)
        walks = [Walk(axis, ast.unparse(target), is_grid=True) for axis, target in pairs]
        counters = [
            (program.declare if walk.is_single else program.declare_grid_index)(walk.name)
            for walk in walks
        ]
        lost = Unbound(
            "is assigned in the grid, whose points run in any order, so it has no value from "
            "before a point or after it; to combine points, use atomic_add"
        )
        assigned = _list_assigned([node.target, *node.body])
        self.variables |= {
            name: lost
            for name, value in self.variables.items()
            if name in assigned and not _is_argument(name, value)
        }
        outside = dict.fromkeys(assigned, lost) | self.variables
        with program.inside(region := program.open_region()):
            for target, walk, counter in zip(targets, walks, counters, strict=True):
                self._assign(target, walk.enter(counter))
            self._run(node.body)
        self.variables, program.is_past_grid = outside, True
        close_grid(walks, counters, region)
