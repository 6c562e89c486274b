"""Wraps other libraries' methods, once each, and carries context through their generators."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

import wrapt

T = TypeVar("T")
Wrapper = Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], Any]  # as wrapt calls it

_watched: set[tuple[type, str]] = set()


class _Hook(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    """Tells our wrappers from those of other instrumentation."""


def patch(cls: type, name: str, wrapper: Wrapper) -> None:
    """Wraps the method that `cls` has or inherits. Raises AttributeError when there is none."""
    if type(vars(cls).get(name)) is _Hook:
        return
    method = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    if method is None:
        raise AttributeError(name)
    layer = method
    while layer is not None and not isinstance(layer, _Hook):
        layer = getattr(layer, "__wrapped__", None)
    abstract = getattr(method, "__isabstractmethod__", False)
    if layer is None and inspect.isfunction(method) and not abstract:
        setattr(cls, name, _Hook(method, wrapper))


def patch_subclasses(base: type, name: str, wrapper: Wrapper) -> None:
    """Wraps the method in every subclass, and in those that are defined later."""
    getattr(base, name)
    for cls in _descendants(base):
        patch(cls, name, wrapper)
    if (base, name) in _watched:
        return
    _watched.add((base, name))
    earlier = vars(base).get("__init_subclass__")

    def init_subclass(cls: type, /, **options: Any) -> None:
        if earlier:
            earlier.__get__(None, cls)(**options)
        else:
            super(base, cls).__init_subclass__(**options)  # type: ignore[arg-type]
        patch(cls, name, wrapper)

    base.__init_subclass__ = classmethod(init_subclass)  # type: ignore[assignment,method-assign]


def argument(args: tuple[Any, ...], kwargs: dict[str, Any], name: str) -> Any:
    """A method's first argument, however it was passed."""
    return args[0] if args else kwargs[name]


async def awaited_within(variable: ContextVar[T], value: T, step: Awaitable[Any]) -> Any:
    token = variable.set(value)
    try:
        return await step
    finally:
        try:  # noqa: SIM105 (`suppress` is slower, and this runs for each event)
            variable.reset(token)
        except ValueError:  # the garbage collector is closing it, from another context
            pass


async def within(
    variable: ContextVar[T], value: T, generator: AsyncGenerator[Any, None]
) -> AsyncGenerator[Any, None]:
    """`generator`, with the variable set while it runs but not while its consumer does."""
    thrown, exhausted = None, False
    try:
        while True:
            step = anext(generator) if thrown is None else generator.athrow(thrown)
            thrown = None
            try:
                item = await awaited_within(variable, value, step)
            except StopAsyncIteration:
                exhausted = True
                return
            try:
                yield item
            except GeneratorExit:
                raise
            except BaseException as error:
                thrown = error
    finally:
        if not exhausted and hasattr(generator, "aclose"):
            await awaited_within(variable, value, generator.aclose())


def _descendants(base: type) -> Iterator[type]:
    subclasses: list[type] = base.__subclasses__()
    for cls in subclasses:
        yield cls
        yield from _descendants(cls)
