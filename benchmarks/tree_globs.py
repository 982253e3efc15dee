"""As `globs`, with the files in a tree of folders, and globs that begin with `**`."""

from benchmarks.globs import globs


async def measure(bench):
    await globs(bench, *((500, 10_000, 100) if bench.quick else (5000, 100_000, 1000)))
