"""The two ways to look for objects: a HEAD of one key, and a scan of a prefix for patterns."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from triggerer import PassingFault, UsageError
from triggerer.sdk import host, nearest

from ..clients.aws import MAX_SOCKETS, Aws, AwsError
from ..clients.once import Once
from ..clients.rate import before_request
from .listing import list_page, list_pages, summary
from .patterns import Pattern, Target

Object = dict[str, Any]

MAX_MATCHES = 10_000
LISTED_FIELDS = ("Key", "Size", "LastModified", "ETag", "StorageClass")

_RESEND_SECONDS = 600  # S3 honours a signature for 15 minutes.
_MATCHES_PER_TURN = 20_000


class Signed(NamedTuple):
    """A HEAD that was answered with 404. To send it again takes about a third of the CPU of making a new one.

    That buys the figure for keys in 1,000 prefixes in docs/benchmarks.md, where no listing can stand in for the HEADs.
    """

    client: Any  # Its session is open only while it is the connection's client.
    session: Any
    request: Any
    at: float


async def head(aws: Aws, bucket: str, key: str, signed: Signed | None = None) -> Object | Signed:
    """All that S3 tells of an object; or, if it is missing, the request, to pass as `signed` at the next check."""
    from ..clients import aws_files

    about = f"s3://{bucket}/{key}"
    try:
        async with aws.client("s3", about) as client:
            if signed and signed.client is client and host().now() < signed.at + _RESEND_SECONDS:
                await before_request("s3", aws.connection())
                # Only a 404 is believed. Anything else, such as expired credentials, is for botocore to look into.
                if (await signed.session.send(signed.request)).status_code == 404:
                    return signed
            sent: list[tuple[Any, Any]] = []
            marked = aws_files.sent.set(sent)
            try:
                found: Object = await client.head_object(Bucket=bucket, Key=key)
            finally:
                aws_files.sent.reset(marked)
    except AwsError as error:
        if error.operation == "HeadObject" and error.status == 404:
            session, request = sent[-1]
            request.context, request.headers = None, dict(request.headers)  # Most of its memory.
            return Signed(client, session, request, host().now())
        if error.operation == "HeadObject" and error.status == 403:
            raise UsageError(
                f"access to {about} is denied (403); check the credentials and s3:GetObject. S3 also answers 403 for a "
                "missing key when listing the bucket (s3:ListBucket) is not allowed"
            ) from None
        raise
    del found["ResponseMetadata"]
    listed = (found.get(name) for name in ("LastModified", "ETag", "StorageClass"))
    return found | summary(key, found.get("ContentLength", 0), *listed)


async def refuse_unknown_fields(aws: Aws, names: Iterable[str]) -> None:
    async with aws.client("s3") as client:
        known = {*LISTED_FIELDS, "Bucket", *client.meta.service_model.shape_for("HeadObjectOutput").members}
    for name in names:
        if name not in known:
            raise UsageError(f"metadata_keys has {name!r}, which is no field of an object{nearest(name, known)}")


class Scan:
    """One pass over a prefix, for all the patterns of a round that start with it."""

    def __init__(self) -> None:
        self.once: Once[dict[Pattern, list[Object]]] = Once()
        self.wanted: dict[Pattern, int] = {}  # How many matches of each are enough.

    async def run(self, aws: Aws, bucket: str, prefix: str) -> dict[Pattern, list[Object]]:
        found: dict[Pattern, list[Object]] = {pattern: [] for pattern in self.wanted}
        open_patterns, tried = list(self.wanted), 0
        async for page in list_pages(aws, bucket, prefix):
            for pattern in open_patterns:
                found[pattern] += [page.object(index) for index, key in enumerate(page.keys) if pattern.match(key)]
                if (tried := tried + len(page.keys)) > _MATCHES_PER_TURN:
                    tried = 0
                    await asyncio.sleep(0)
            if not (open_patterns := [each for each in open_patterns if len(found[each]) < self.wanted[each]]):
                break
        return found


class Lookups:
    """The requests of one round of checks. Each is made once, however many checks need it."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._slots = asyncio.Semaphore(MAX_SOCKETS)  # To sign a thousand requests in one go would stall the loop.
        self._heads: defaultdict[tuple[str, str], Once[Object | Signed]] = defaultdict(Once)
        self._buckets: defaultdict[str, Once[None]] = defaultdict(Once)
        self._scans: defaultdict[tuple[str, str], Scan] = defaultdict(Scan)

    def expect(self, target: Target, enough: int) -> None:
        """Announce a pattern. All must be announced before the first is looked for."""
        if target.pattern:
            wanted = self._scans[target.bucket, target.start].wanted
            wanted[target.pattern] = max(enough, wanted.get(target.pattern, 0))

    async def head(self, bucket: str, key: str, signed: Signed | None = None) -> Object | Signed:
        async def ask() -> Object | Signed:
            async with self._slots:
                return await head(self._aws, bucket, key, signed)

        return await self._heads[bucket, key].get(ask)

    async def refuse_missing(self, bucket: str) -> None:
        """A HEAD of a key gets 404 also in a bucket that does not exist, which must not pass for absent data."""

        async def ask() -> None:
            try:
                async with self._slots:
                    await list_page(self._aws, bucket, "", MaxKeys=1)
            except (UsageError, PassingFault) as error:  # Any other answer leaves the key's own 404 standing.
                if isinstance(error, AwsError) and error.code == "NoSuchBucket":
                    raise UsageError(f"there is no bucket {bucket!r}; check its name, and the connection") from None

        await self._buckets[bucket].get(ask)

    async def matches(self, target: Target) -> list[Object]:
        assert target.pattern
        scan = self._scans[target.bucket, target.start]
        return (await scan.once.get(lambda: scan.run(self._aws, target.bucket, target.start)))[target.pattern]
