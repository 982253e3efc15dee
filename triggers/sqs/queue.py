"""The requests to one SQS queue."""

import asyncio
import json
import logging
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from triggerer import PassingFault, UsageError

from ..clients.aws import Aws

BATCH = 10  # The most messages in one request of any kind.
LONGEST_POLL = 20
_ANSWER_SECONDS = 15
_DELETE_TRIES = 4
# Each queue keeps one socket in its long poll, so the usual bound would let 32 quiet queues hold up all others.
_CONFIG = {"max_pool_connections": 2000}
_AWS_HOST = re.compile(r"(?:^|\.)(?:sqs(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.|(?:([a-z0-9-]+)\.)?queue\.amazonaws\.)")

log = logging.getLogger("trigger")

Message = dict[str, Any]


class Queue(NamedTuple):
    aws: Aws
    url: str

    @staticmethod
    def at(url: str, aws: Aws) -> "Queue":
        url = url.strip().rstrip("/") if isinstance(url, str) else url
        if not isinstance(url, str) or not re.fullmatch(r"(?i)https?://[^\s/\[\]]+/\S+", url):
            raise UsageError(
                f"sqs_queue must be a queue's URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/orders; "
                f"got {url!r}"
            )
        config = json.dumps(_CONFIG | json.loads(aws.config_json), sort_keys=True)
        # botocore sends to its client's region whatever the URL says, and would miss the queue or find its namesake.
        return Queue(aws._replace(region_name=aws.region_name or _region(url), config_json=config), url)

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def identity(self) -> str:
        """The same for each of the URLs that AWS has for one queue."""
        parts = urlsplit(self.url)
        return f"sqs {_region(self.url) or parts.netloc.lower()}{parts.path}"

    async def receive(self, most: int, wait: int, visibility: int | None) -> list[Message]:
        options = {} if visibility is None else {"VisibilityTimeout": visibility}
        async with self.aws.client("sqs", f"the queue {self.name}") as client:
            wait = max(min(wait, int(client.meta.config.read_timeout or 60) - 2), 0)
            try:
                async with asyncio.timeout(wait + _ANSWER_SECONDS):
                    answer = await client.receive_message(
                        QueueUrl=self.url,
                        MaxNumberOfMessages=most,
                        WaitTimeSeconds=wait,
                        MessageSystemAttributeNames=["All"],
                        MessageAttributeNames=["All"],
                        **options,
                    )
            except TimeoutError:
                raise PassingFault(f"the queue {self.name} gave no answer in {wait + _ANSWER_SECONDS} s") from None
        # A standard queue may give one message twice, even in one answer.
        return list({message["MessageId"]: message for message in answer.get("Messages", ())}.values())

    async def delete(self, messages: Sequence[Message]) -> str | None:
        """Returns what went wrong, if anything did. A message that is not deleted only comes again."""
        problems = await asyncio.gather(*map(self._delete_batch, _batches(messages)))
        if problem := next(filter(None, problems), None):
            log.warning("%s", problem := f"a message stays in the queue {self.name}, and will come again: {problem}")
        return problem

    async def _delete_batch(self, entries: list[dict[str, Any]]) -> str | None:
        refusal = fault = None
        for tries in range(_DELETE_TRIES):
            await asyncio.sleep(0.1 * (3**tries - 1))
            try:
                async with self.aws.client("sqs") as client, asyncio.timeout(_ANSWER_SECONDS):
                    answer = await client.delete_message_batch(QueueUrl=self.url, Entries=entries)
            except (PassingFault, TimeoutError) as error:
                fault = str(error) or "no answer in time"
                continue
            except UsageError as error:
                return str(error)
            # The status is 200 also when some entries failed.
            again = set()
            for failure in answer.get("Failed", ()):
                words = f"{failure.get('Code')} ({failure.get('Message')})"
                if failure.get("SenderFault"):
                    refusal = words
                else:
                    fault = words
                    again.add(failure["Id"])
            if not (entries := [entry for entry in entries if entry["Id"] in again]):
                return refusal
        return fault

    async def release(self, messages: Sequence[Message]) -> None:
        """Show messages again at once. If that fails, their visibility timeout does it later."""
        for entries in _batches(messages, VisibilityTimeout=0):
            try:
                async with self.aws.client("sqs") as client, asyncio.timeout(_ANSWER_SECONDS):
                    await client.change_message_visibility_batch(QueueUrl=self.url, Entries=entries)
            except (PassingFault, UsageError, TimeoutError) as error:
                log.debug("messages of the queue %s stay hidden for now: %s", self.name, error)


def _region(url: str) -> str | None:
    host = urlsplit(url).hostname or ""
    found = _AWS_HOST.search(host) if re.search(r"\.(amazonaws\.com(\.cn)?|api\.aws)$", host) else None
    return found and (found[1] or found[2] or "us-east-1")


def _batches(messages: Sequence[Message], **fields: Any) -> list[list[dict[str, Any]]]:
    entries = [{"Id": str(n), "ReceiptHandle": each["ReceiptHandle"], **fields} for n, each in enumerate(messages)]
    return [entries[start : start + BATCH] for start in range(0, len(entries), BATCH)]
