"""Finding the few of many changes that do the harm."""

from collections.abc import Awaitable, Callable

Subset = tuple[int, ...]


async def smallest_breaking(changes: Subset, breaks: Callable[[Subset], Awaitable[bool]], given: Subset = ()) -> Subset:
    """A minimal part of `changes` that breaks together with `given`, by halving (QuickXplain).

    All of `changes` break and `given` alone does not. It also finds changes that only break together.
    """
    if len(changes) <= 1:
        return changes
    first = changes[: len(changes) // 2]
    second = changes[len(changes) // 2 :]
    for half in (first, second):
        if await breaks(tuple(sorted(given + half))):
            return await smallest_breaking(half, breaks, given)
    needed = await smallest_breaking(second, breaks, given + first)
    return await smallest_breaking(first, breaks, given + needed) + needed
