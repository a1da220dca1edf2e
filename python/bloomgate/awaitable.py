"""A gate for asyncio."""

from __future__ import annotations

import threading
from collections import Counter, deque
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from . import _data

if TYPE_CHECKING:
    from asyncio import Future, Task
    from collections.abc import Callable
    from typing import Self

    from ._native import Keys, Mask
    from .gates import Gate, Span
    from .results import Stats

T = TypeVar("T")


class _Waiter(NamedTuple):
    """A single offer that waits for its verdict."""

    key: object
    identity: bytes
    """The key's hash, which equal keys of different types share."""
    answer: Future[bool]


class _Batch:
    """Keys on their way to a gate in Redis, whose caller may be cancelled before the verdicts come."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self.keys: Keys | None = None
        """Set once the keys have been decided."""
        self.times: list[Any] | None = None
        self.verdicts: Mask | None = None
        """None if every key was won."""


class AsyncGate:
    """An awaitable form of a gate, which waits for Redis off the event loop. Use it from one loop.

    Single offers that wait at the same time go as one batch. In Redis, the keys that a cancelled offer won are still
    new. Any other gate cannot take a key back: there a cancelled `offer_many` takes its keys, and only the next
    single offer is told that the key of a cancelled single offer is new.
    """

    def __init__(self, gate: Gate) -> None:
        import asyncio

        self.gate = gate
        self._is_remote = bool(getattr(gate, "_remote", None))
        self._turn = asyncio.Lock()
        self._thread_turn = threading.Lock()
        """The thread of a cancelled call runs on after the call has given up its turn."""
        self._waiting: list[_Waiter] = []
        self._callers: Counter[bytes] = Counter()
        """How many single offers are waiting for the verdict on each key."""
        self._won: dict[bytes, object] = {}
        """Keys that single offers won, until a caller has been told."""
        self._unheard: deque[_Batch] = deque()
        """Batches whose wins must go back to the gate."""
        self._sender: Task[None] | None = None

    def _note_unheard_wins(self) -> None:
        unheard = [identity for identity in self._won if identity not in self._callers]
        if unheard:
            batch = _Batch()
            batch.keys = self.gate._keys([self._won.pop(identity) for identity in unheard], {})
            self._unheard.append(batch)

    def _call_in_turn(self, call: Callable[[], T]) -> T:
        with self._thread_turn:
            while self._unheard:
                batch = self._unheard.popleft()
                if batch.keys is not None:
                    self.gate._give_back(batch.keys, batch.times, batch.verdicts)
            return call()

    async def _run(self, call: Callable[[], T]) -> T:
        import asyncio

        async with self._turn:
            if self._is_remote:
                self._note_unheard_wins()
            return await asyncio.to_thread(self._call_in_turn, call)

    def _decide(self, batch: _Batch, keys: Any, at: Any) -> Any:
        if batch.is_cancelled:
            return None
        rows = _data.wrap(keys)
        hashed = self.gate._keys(rows.items(self.gate._fields), {})
        batch.times = None if at is None else _data.wrap(at).to_list()
        batch.verdicts = self.gate._offer_keys(hashed, batch.times)
        batch.keys = hashed
        return rows.mask(batch.verdicts)

    async def _send(self, batch: list[_Waiter]) -> None:
        try:
            verdicts = await self._run(lambda: self.gate.offer_many([waiter.key for waiter in batch]))
        except Exception as error:  # noqa: BLE001 - each caller gets it
            for waiter in batch:
                if not waiter.answer.cancelled():
                    waiter.answer.set_exception(error)
            return
        for waiter, is_new in zip(batch, verdicts, strict=True):
            if is_new:
                self._won[waiter.identity] = waiter.key
            if not waiter.answer.cancelled():
                waiter.answer.set_result(is_new)

    async def _send_all(self) -> None:
        while self._waiting:
            batch = [waiter for waiter in self._waiting if not waiter.answer.cancelled()]
            self._waiting = []
            await self._send(batch)

    async def offer(self, key: object, /, at: object = None) -> bool:
        """Say whether `key` is new, and remember it."""
        import asyncio

        if at is not None:
            [is_new] = await self.offer_many([key], [at])
            return bool(is_new)
        # Hashed here, so that a value that cannot be a key fails its own call and not the batch.
        identity = self.gate._keys([key], {}).to_bytes()
        if not any(identity):
            return True
        answer: Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiter(key, identity, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        self._callers[identity] += 1
        try:
            is_new = await answer or identity in self._won
        finally:
            self._callers[identity] -= 1
            if not self._callers[identity]:
                del self._callers[identity]
        self._won.pop(identity, None)
        return bool(is_new)

    async def peek(self, key: object, *, within: Span | None = None) -> bool:
        """What `offer` would answer, without remembering."""
        return await self._run(lambda: self.gate.peek(key, within=within))

    async def offer_many(self, keys: Any, at: Any = None) -> Any:
        """Offer `keys` in order; see `Gate.offer_many`."""
        import asyncio

        if not self._is_remote:
            return await self._run(lambda: self.gate.offer_many(keys, at))
        batch = _Batch()
        try:
            return await self._run(lambda: self._decide(batch, keys, at))
        except asyncio.CancelledError:
            batch.is_cancelled = True
            self._unheard.append(batch)
            raise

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
        await self._run(self.gate.__enter__)
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        await self._run(lambda: self.gate.__exit__(error))

    def __repr__(self) -> str:
        return f"<AsyncGate around {self.gate!r}>"
