"""Waits two seconds in asyncio's event loop, once it has read a line."""
import asyncio
import time


async def main():
    print("ready", flush=True)
    input()
    print("waiting", flush=True)
    start = time.monotonic()
    await asyncio.sleep(2)
    print("took", int((time.monotonic() - start) * 1000), flush=True)
    input()


asyncio.run(main())
