"""A gate for asyncio."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from asyncio import Future, Task
    from collections.abc import Callable
    from typing import Self

    from .gates import Gate, Span
    from .results import Stats

    _Waiter = tuple[object, bytes, Future[bool]]

T = TypeVar("T")


class AsyncGate:
    """An awaitable form of a gate, which waits for Redis off the event loop. Use it from one loop.

    Single offers that wait at the same time go as one batch. If one is cancelled after its key was won, the next
    single offer of that key is told that it is new. A cancelled `offer_many` takes its keys.
    """

    def __init__(self, gate: Gate) -> None:
        import asyncio

        self.gate = gate
        self._turn = asyncio.Lock()
        self._waiting: list[_Waiter] = []
        self._won: set[bytes] = set()
        """Keys that were won, until a caller has been told."""
        self._sender: Task[None] | None = None

    async def _run(self, call: Callable[[], T]) -> T:
        import asyncio

        async with self._turn:
            return await asyncio.to_thread(call)

    async def _send(self, batch: list[_Waiter]) -> None:
        verdicts: list[bool] | Exception
        try:
            verdicts = await self._run(lambda: self.gate.offer_many([key for key, *_ in batch]))
        except Exception as error:  # noqa: BLE001 - each caller gets it
            verdicts = error
        for position, (_, identity, answer) in enumerate(batch):
            if isinstance(verdicts, Exception):
                if not answer.cancelled():
                    answer.set_exception(verdicts)
                continue
            if verdicts[position]:
                self._won.add(identity)
            if not answer.cancelled():
                answer.set_result(verdicts[position])

    async def _send_all(self) -> None:
        while self._waiting:
            waiting, self._waiting = self._waiting, []
            await self._send([waiter for waiter in waiting if not waiter[2].cancelled()])

    async def offer(self, key: object, /, at: object = None) -> bool:
        """Say whether `key` is new, and remember it."""
        import asyncio

        if at is not None:
            return await self._run(lambda: self.gate.offer(key, at))
        # Hashed here, so that a value that cannot be a key fails its own call and not the batch.
        identity = self.gate._keys([key], {}).to_bytes()
        if not any(identity):
            return True
        answer: Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((key, identity, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        is_new = await answer or identity in self._won
        self._won.discard(identity)
        return is_new

    async def peek(self, key: object, *, within: Span | None = None) -> bool:
        """What `offer` would answer, without remembering."""
        return await self._run(lambda: self.gate.peek(key, within=within))

    async def offer_many(self, keys: Any, at: Any = None) -> Any:
        """Offer `keys` in order; see `Gate.offer_many`."""
        return await self._run(lambda: self.gate.offer_many(keys, at))

    async def peek_many(self, keys: Any, *, within: Span | None = None) -> Any:
        """Peek at each of `keys`."""
        return await self._run(lambda: self.gate.peek_many(keys, within=within))

    async def stats(self) -> Stats:
        """Counts and measures."""
        return await self._run(lambda: self.gate.stats)

    async def commit(self) -> None:
        """Make the keys offered so far last; see `Gate.commit`."""
        await self._run(self.gate.commit)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        await self._run(lambda: self.gate.__exit__(error))

    def __repr__(self) -> str:
        return f"<AsyncGate around {self.gate!r}>"
