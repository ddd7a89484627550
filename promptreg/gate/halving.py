"""Finding the few of many changes that do the harm."""

from collections.abc import Awaitable, Callable

Subset = tuple[int, ...]  # some of the changes, by their numbers


async def smallest_breaking(changes: Subset, breaks: Callable[[Subset], Awaitable[bool]], given: Subset = ()) -> Subset:
    """Return a minimal part of `changes` that breaks together with `given`, by halving (QuickXplain).

    All of `changes` break and `given` alone does not. It also finds changes that only break together.
    """
    if len(changes) <= 1:
        return changes
    middle = len(changes) // 2
    first = changes[:middle]
    second = changes[middle:]
    for half in (first, second):
        if await breaks(tuple(sorted(given + half))):
            return await smallest_breaking(half, breaks, given)
    needed_of_second = await smallest_breaking(second, breaks, given + first)
    needed_of_first = await smallest_breaking(first, breaks, given + needed_of_second)
    return needed_of_first + needed_of_second
