"""Python's expressions. What is known as the kernel is read is worked out by Python itself."""

import ast
import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, TypeGuard

from tilewright._arrays import unbox
from tilewright.lang import _arithmetic, _spans
from tilewright.lang._control import Unbound, Variables, branch, read_condition
from tilewright.lang._library import BUILTINS, METHODS, reduce, scan
from tilewright.lang._memory import Place, Tensor
from tilewright.lang._packing import take_part
from tilewright.lang._program import current
from tilewright.lang._reductions import dot
from tilewright.lang._sizes import Size
from tilewright.lang._source import Reads, read_source
from tilewright.lang._spans import Span
from tilewright.lang._types import DType, Refusal, f32
from tilewright.lang._values import (
    add_axis,
    as_value,
    common_type,
    fit,
    is_numeric,
    read_new_axis,
    transpose,
)

_Operator = tuple[str, Callable[[Any, Any], Any]]
_BINARY: dict[type, _Operator] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.MatMult: ("@", operator.matmul),
}
_COMPARISONS: dict[type, _Operator] = {
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Is: ("is", operator.is_),
    ast.IsNot: ("is not", operator.is_not),
    ast.In: ("in", lambda a, b: a in b),
    ast.NotIn: ("not in", lambda a, b: a not in b),
}
_OF_SPANS = ("start", "stop", "group", "scaled")
_UNSUPPORTED = {
    ast.List: "a list; write a tuple",
    ast.Set: "a set; write a tuple",
    ast.Dict: "a dictionary",
    ast.JoinedStr: "an f-string; give print() the values",
    ast.NamedExpr: "':='",
    ast.Lambda: "a lambda; define the function with def, outside the kernel",
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), "a comprehension"),
    ast.FunctionDef: "a function within a function; define it outside",
    ast.AnnAssign: "an annotated assignment; convert with .to()",
    ast.Break: "'break'; loop with while, or with steps(..., until=...)",
    ast.ClassDef: "a class",
    ast.Delete: "'del'",
    ast.ImportFrom: "'import'",
    ast.YieldFrom: "'yield'",
    ast.TryStar: "'try'",
}


def refuse(node: ast.AST) -> Refusal:
    what = _UNSUPPORTED.get(type(node), f"'{type(node).__name__.lower()}'")
    return Refusal(f"a kernel cannot hold {what}")


def is_constant(thing: object) -> bool:
    """Whether Python can compute with it, and nothing can change it."""
    if isinstance(thing, tuple):
        return all(map(is_constant, thing))
    return thing is None or isinstance(thing, int | float | str)


def admit(name: str, thing: Any) -> object:
    """What a kernel reads from outside must not be able to change unseen."""
    thing = unbox(thing)
    if isinstance(thing, list | dict | set | bytearray) or hasattr(type(thing), "__dlpack__"):
        raise Refusal(
            f"'{name}' is a {type(thing).__name__}, which could change unseen; use a tuple or a "
            "number, or pass a tensor as an argument"
        )
    items = tuple(admit(name, each) for each in thing) if isinstance(thing, tuple) else ()
    return items if type(thing) is tuple else thing


def combine(op: ast.operator, a: Any, b: Any) -> object:
    symbol, function = _BINARY[type(op)]
    if is_constant(a) and is_constant(b):
        return function(a, b)
    if symbol == "@":
        return dot(a, b)
    if symbol in ("+", "-", "*") and {type(a), type(b)} <= {Size, int}:
        return function(a, b)
    if symbol in ("//", "%") and isinstance(a, Size) and type(b) is int and b > 0:
        return function(a, b)
    if symbol == "+" and isinstance(b, Span):
        a, b = b, a
    if isinstance(a, Span) and a.divisor == 1 and _spans.is_integer(b):
        if symbol in "+-":
            move = _spans.add if symbol == "+" else _spans.subtract
            return replace(a, shift=move(a.shift, _spans.as_scalar(b, "an offset")))
        if symbol == "//" and isinstance(b, int):
            return a.divide(b)
    return _arithmetic.apply(symbol, a, b)


def _compare(op: ast.cmpop, a: object, b: object) -> object:
    symbol, function = _COMPARISONS[type(op)]

    def settle(thing: object) -> object:
        if isinstance(thing, tuple):
            return tuple(map(settle, thing))
        if not is_constant(thing) and not isinstance(thing, DType | Enum | FunctionType):
            raise Refusal(f"'{symbol}' cannot take {thing!r} here")
        return current().pin(thing) if isinstance(thing, DType) else thing

    if symbol.startswith("is") and (a is None or b is None):
        return function(a, b)
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        raise Refusal(f"'{symbol}' cannot take a tensor, which has to be indexed")
    is_known = is_constant(a) and is_constant(b)
    if is_numeric(a) and is_numeric(b) and not is_known and not symbol[0].isalpha():
        return _spans.compare_positions(symbol, a, b)
    sides = [each for side in (a, b) for each in (side if isinstance(side, tuple) else [side])]
    if any(isinstance(each, DType) for each in sides):
        if not all(isinstance(each, DType | None) for each in sides):
            raise Refusal(
                "an element type compares only with those of tilewright.lang, such as f16"
            )
        function = {"is": operator.eq, "is not": operator.ne}.get(symbol, function)
    return function(settle(a), settle(b))


class Evaluator:
    """The expressions of one call of a function."""

    def __init__(self, function: FunctionType, variables: dict[str, object], reads: Reads) -> None:
        self.function, self.variables, self.reads = function, variables, reads
        self.source = read_source(function)
        self._callers = current().stack

    def inline(
        self, function: FunctionType, args: list[object], named: dict[str, object]
    ) -> object:
        raise NotImplementedError

    @contextlib.contextmanager
    def at(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        """After an error, the program's stack still says where it was."""
        program = current()
        outer, program.stack = program.stack, (*self._callers, self.source.locate(node))
        yield
        program.stack = outer

    def evaluate(self, node: ast.expr) -> Any:
        with self.at(node):
            if not (method := getattr(self, f"_evaluate_{type(node).__name__.lower()}", None)):
                raise refuse(node)
            return method(node)

    def _evaluate_constant(self, node: ast.Constant) -> object:
        return node.value

    def _evaluate_name(self, node: ast.Name) -> object:
        code = self.function.__code__
        if node.id not in (*code.co_varnames, *code.co_cellvars):
            return admit(node.id, self.reads.variable(self.function, node.id))
        value = self.variables.get(node.id, Unbound("is read before it is assigned"))
        if isinstance(value, Unbound):
            raise Refusal(f"'{node.id}' {value.reason}")
        return value

    def _evaluate_tuple(self, node: ast.Tuple) -> tuple[object, ...]:
        return tuple(self._evaluate_all(node.elts))

    def _evaluate_all(self, nodes: list[ast.expr]) -> list[object]:
        things = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                things.append(self.evaluate(node))
            elif isinstance(several := self.evaluate(node.value), tuple):
                things += several
            else:
                raise Refusal(f"'*' unpacks a tuple, not {several!r}")
        return things

    def _evaluate_slice(self, node: ast.Slice) -> slice:
        return slice(*(n and self.evaluate(n) for n in (node.lower, node.upper, node.step)))

    def _evaluate_subscript(self, node: ast.Subscript) -> object:
        whole, key = self.evaluate(node.value), self.evaluate(node.slice)
        if isinstance(whole, Tensor):
            return Place(whole, key).load()
        if isinstance(whole, Span):
            return replace(whole, turned=read_new_axis(whole.shape, key))
        if not isinstance(whole, tuple):
            keys = key if isinstance(key, tuple) else (key,)
            if all(isinstance(each, slice) for each in keys):
                return take_part(as_value(whole), keys)
            return add_axis(as_value(whole), key)
        if not isinstance(key, int | slice):
            raise Refusal(f"a tuple's index must be a constant, not {key!r}")
        return whole[key]

    def _evaluate_attribute(self, node: ast.Attribute) -> object:
        owner, name = self.evaluate(node.value), node.attr
        if isinstance(owner, Tensor):
            if name not in ("shape", "dtype"):
                raise Refusal(f"{owner.argument} has only .shape and .dtype; index it for a tile")
            return getattr(owner, name)
        if isinstance(owner, Span) and owner.divisor == 1 and name in _OF_SPANS:
            return getattr(owner, name)
        if is_numeric(owner):
            value = as_value(owner)
            if name in METHODS:
                return functools.partial(METHODS[name], value)
            if name in ("T", "dtype"):
                return transpose(value) if name == "T" else value.dtype
            raise Refusal(f"a tile has no '{name}'; it has T, dtype, {', '.join(METHODS)}")
        if isinstance(owner, ModuleType) and owner.__name__ == __package__:
            if name not in owner.__all__:
                remedy = f"; write x.{name}()" * (name in METHODS)
                raise Refusal(f"tilewright.lang has no '{name}'{remedy}")
            return getattr(owner, name)
        if isinstance(owner, DType):
            raise Refusal(f"an element type has no '{name}'; compare it, as in T == f16")
        return admit(name, self.reads.attribute(owner, name))

    def _evaluate_call(self, node: ast.Call) -> object:
        function, args = self.evaluate(node.func), self._evaluate_all(node.args)
        if any(keyword.arg is None for keyword in node.keywords):
            raise Refusal("a kernel cannot hold '**' in a call")
        named = {str(keyword.arg): self.evaluate(keyword.value) for keyword in node.keywords}
        return self._call(function, node.func, args, named)

    def _admit_function(self, thing: object) -> object:
        """A function that the library is given has to be read, as any other is."""
        if not isinstance(thing, FunctionType | BuiltinFunctionType):
            return thing
        return lambda *args: self._call(thing, ast.Name(thing.__name__), list(args), {})

    def _call(self, function: Any, name: ast.expr, args: list[object], named: Variables) -> object:
        is_known = is_constant((*args, *named.values()))
        module = getattr(getattr(function, "func", function), "__module__", None) or ""
        if function in (reduce, scan):
            named = {key: self._admit_function(each) for key, each in named.items()}
            args = [self._admit_function(each) for each in args]
        if module.startswith(f"{__package__}."):
            return function(*args, **named)
        if isinstance(function, FunctionType):
            return self.inline(function, args, named)
        if function in BUILTINS and not (is_known and function not in (print, range)):
            return BUILTINS[function](*args, **named)
        if is_known and (function in (*BUILTINS, round) or module == math.__name__):
            return function(*args, **named)
        raise Refusal(
            f"a kernel cannot call {ast.unparse(name)}() so; it can call the functions of "
            "tilewright.lang, and plain ones that are defined with def"
        )

    def _evaluate_binop(self, node: ast.BinOp) -> object:
        left, right = node.left, node.right
        # `acc * decay + p @ v` gives the dot its accumulator.
        ends_in_dot = isinstance(node.op, ast.Add) and _is_product(right, ast.MatMult)
        if isinstance(node.op, ast.Add | ast.Sub) and _is_product(left) and not ends_in_dot:
            factors = self._evaluate_all([left.left, left.right])
            return _accumulate(left, factors, node.op, self.evaluate(right))
        return self.combine_with(node.op, self.evaluate(left), right)

    def combine_with(self, op: ast.operator, left: object, right: ast.expr) -> object:
        if isinstance(op, ast.Add) and _is_product(right):
            factors = self._evaluate_all([right.left, right.right])
            return _accumulate(right, factors, op, left)
        return combine(op, left, self.evaluate(right))

    def _evaluate_unaryop(self, node: ast.UnaryOp) -> object:
        operand = self.evaluate(node.operand)
        if isinstance(node.op, ast.Not):
            truth = read_condition(operand)
            return not truth if isinstance(truth, bool) else _arithmetic.invert(truth)
        if isinstance(node.op, ast.Invert):
            if isinstance(operand, bool):
                raise Refusal("'~' would make an integer of this constant; write 'not'")
            return ~operand if is_constant(operand) else _arithmetic.invert(operand)
        if is_constant(operand) or isinstance(operand, Size):
            return operand * (-1 if isinstance(node.op, ast.USub) else 1)
        return _arithmetic.negate(operand) if isinstance(node.op, ast.USub) else as_value(operand)

    def _choose(self, test: object, yes: Callable[[], object], no: Callable[[], object]) -> object:
        result = branch(test, lambda: {"": yes()}, lambda: {"": no()})[""]
        if isinstance(result, Unbound):
            raise Refusal(f"this {result.reason}")
        return result

    def _evaluate_ifexp(self, node: ast.IfExp) -> object:
        yes, no = (functools.partial(self.evaluate, arm) for arm in (node.body, node.orelse))
        return self._choose(self.evaluate(node.test), yes, no)

    def _evaluate_boolop(self, node: ast.BoolOp, first: int = 0) -> object:
        value = self.evaluate(node.values[first])
        if first + 1 == len(node.values):
            return value
        arms = [lambda: self._evaluate_boolop(node, first + 1), lambda: value]
        return self._choose(value, *(arms if isinstance(node.op, ast.And) else arms[::-1]))

    def _evaluate_compare(self, node: ast.Compare) -> object:
        def go_on(left: object, i: int) -> object:
            right = self.evaluate(node.comparators[i])
            holds = _compare(node.ops[i], left, right)
            if i + 1 == len(node.ops):
                return holds
            if isinstance(holds, bool):
                return holds and go_on(right, i + 1)
            return _arithmetic.apply("&", holds, go_on(right, i + 1))

        return go_on(self.evaluate(node.left), 0)


def _is_product(node: ast.expr, kind: Any = ast.Mult | ast.MatMult) -> TypeGuard[ast.BinOp]:
    return isinstance(node, ast.BinOp) and isinstance(node.op, kind)


def _accumulate(
    product: ast.BinOp, factors: list[object], op: ast.operator, addend: object
) -> object:
    """A product and a sum that stand in one expression become one op, where there is one."""
    a, b = factors
    if isinstance(product.op, ast.MatMult):
        return dot(a, b, addend) if isinstance(op, ast.Add) else combine(op, dot(a, b), addend)
    if is_constant((a, b)) or not common_type(factors).is_float:
        return combine(op, combine(product.op, a, b), addend)
    if isinstance(op, ast.Sub):
        addend = _arithmetic.negate(fit(addend, f32))
    return _arithmetic.multiply_and_add(a, b, addend)
