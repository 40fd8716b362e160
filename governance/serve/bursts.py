"""Merges a burst of events into a few batches."""

import asyncio
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

from governance.model import TableRef

# Several, so that a table that hangs does not hold up the tables after it.
_WORKERS = 6
# Small enough that the first tables of a burst are written while the last are still being read.
_BATCH = 40
_GATHER_SECONDS = 0.02


class Bursts:
    def __init__(self, repair: Callable[[Collection[TableRef]], Collection[TableRef]]) -> None:
        """`repair` blocks, and gives the tables whose events should come again."""
        self._repair = repair
        self._waiting: dict[TableRef, asyncio.Future[bool]] = {}
        self._running: set[TableRef] = set()
        self._workers: set[asyncio.Task[None]] = set()
        # On two cores, repairs would fill asyncio's own pool, and the tokens of new pushes would wait for them.
        self._threads = ThreadPoolExecutor(_WORKERS)

    def __len__(self) -> int:
        return len(self._waiting) + len(self._running)

    async def repaired(self, refs: Iterable[TableRef]) -> bool:
        """Wait for a repair that starts after this call: one under way may have read the table before its change."""
        loop = asyncio.get_running_loop()
        outcomes = [self._waiting.setdefault(ref, loop.create_future()) for ref in refs]
        self._workers = {worker for worker in self._workers if not worker.done()}
        if len(self._workers) < _WORKERS:
            self._workers.add(loop.create_task(self._work()))
        # Shielded, because other requests share these futures.
        return all(await asyncio.gather(*map(asyncio.shield, outcomes)))

    async def _work(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        while True:
            refs = [ref for ref in self._waiting if ref not in self._running][:_BATCH]
            if not refs:
                return
            batch = {ref: self._waiting.pop(ref) for ref in refs}
            self._running.update(refs)
            failed: Collection[TableRef] = refs
            try:
                failed = await asyncio.wrap_future(self._threads.submit(self._repair, refs))
            finally:
                self._running.difference_update(refs)
                for ref, outcome in batch.items():
                    outcome.set_result(ref not in failed)
