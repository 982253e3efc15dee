"""Pages through a bucket. botocore signs and sends; its parser, which takes 60 ms a page, gets only the envelope."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote_plus
from xml.etree import ElementTree

from triggerer import UsageError

from ..clients.aws import Aws

_ours: ContextVar[bool] = ContextVar("listing", default=False)  # Other users of the client get botocore's usual answer.


class Page:
    """Up to 1,000 objects. `keys` is cheap; an object's other fields are read only when `object` is asked for them."""

    def __init__(self, entries: list[ElementTree.Element], namespace: str, encoded: bool) -> None:
        self._entries, self._namespace = entries, namespace
        self.keys = [entry.findtext(f"{namespace}Key", "") for entry in entries]
        if encoded:
            self.keys = [unquote_plus(key) if "%" in key or "+" in key else key for key in self.keys]
        #: What gives the next page; None on the last.
        self.token: str | None = None

    def object(self, index: int) -> dict[str, Any]:
        """`Key`, `Size`, `LastModified`, `ETag` and `StorageClass`, under botocore's names."""
        entry, namespace = self._entries[index], self._namespace
        modified = entry.findtext(f"{namespace}LastModified")
        return summary(
            self.keys[index],
            int(entry.findtext(f"{namespace}Size") or 0),
            datetime.fromisoformat(modified) if modified else None,
            entry.findtext(f"{namespace}ETag"),
            entry.findtext(f"{namespace}StorageClass"),
        )

    def objects(self) -> list[dict[str, Any]]:
        return [self.object(index) for index in range(len(self.keys))]


def summary(key: str, size: int, modified: datetime | None, etag: str | None, storage: str | None) -> dict[str, Any]:
    """What a listing and a HEAD both tell of an object, in one form: a HEAD has whole seconds and omits STANDARD."""
    return {
        "Key": key,
        "Size": size,
        "LastModified": modified and modified.astimezone(UTC).replace(microsecond=0),
        "ETag": etag,
        "StorageClass": storage or "STANDARD",
    }


async def list_page(aws: Aws, bucket: str, prefix: str, **parameters: Any) -> Page:
    """One page of ListObjectsV2, which also takes `StartAfter`, `Delimiter`, `MaxKeys` and `ContinuationToken`."""
    about = f"s3://{bucket}/{prefix}"
    async with aws.client("s3", about) as client:
        client.meta.events.register_first("before-parse.s3.ListObjectsV2", _take_entries, unique_id="take-entries")
        marked = _ours.set(True)
        try:
            answer = await client.list_objects_v2(Bucket=bucket, Prefix=prefix, **parameters)
        finally:
            _ours.reset(marked)
    if "Page" not in answer:
        raise UsageError(f"{about}: the answer is no S3 listing; check the connection's endpoint_url")
    page: Page = answer["Page"]
    if answer.get("IsTruncated"):
        page.token = answer.get("NextContinuationToken")
        if not page.token or page.token == parameters.get("ContinuationToken"):
            raise UsageError(f"{about}: the server gives no way to the next page; it must support ListObjectsV2")
    return page


async def list_pages(aws: Aws, bucket: str, prefix: str, **parameters: Any) -> AsyncIterator[Page]:
    """Every page under a prefix, one in memory at a time. A page may be short or empty and still not be the last."""
    while True:
        yield (page := await list_page(aws, bucket, prefix, **parameters))
        if page.token is None:
            return
        parameters["ContinuationToken"] = page.token


def _take_entries(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any) -> None:
    if not _ours.get() or response_dict["status_code"] != 200:
        return
    try:
        root = ElementTree.fromstring(response_dict["body"])
    except ElementTree.ParseError:
        return  # botocore takes a body that was cut short for a 500.
    namespace = root.tag[: root.tag.find("}") + 1]
    if root.tag.startswith(f"{namespace}ListBucket"):
        entries = root.findall(f"{namespace}Contents")
        customized_response_dict["Page"] = Page(entries, namespace, root.findtext(f"{namespace}EncodingType") == "url")
        root[:] = [child for child in root if not len(child)]
        response_dict["body"] = ElementTree.tostring(root)
