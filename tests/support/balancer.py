"""A load balancer on loopback. Each connection goes to the next server that accepts it."""

import asyncio
import threading
from collections import deque
from contextlib import closing, contextmanager, suppress


@contextmanager
def balancing(ports):
    """It yields its own URL."""
    turn, loop = deque(ports), asyncio.new_event_loop()

    async def join(reader, writer):
        turn.rotate()
        with closing(writer):
            for port in list(turn):
                with suppress(OSError):
                    their_reader, their_writer = await asyncio.open_connection("127.0.0.1", port)
                    await asyncio.gather(_pipe(reader, their_writer), _pipe(their_reader, writer))
                    return

    async def close():
        server.close()
        for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    server = loop.run_until_complete(asyncio.start_server(join, "127.0.0.1", 0))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        asyncio.run_coroutine_threadsafe(close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _pipe(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
