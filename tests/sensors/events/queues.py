"""Queues on moto, and a relay in front of it that sees each request."""

import json
import uuid

import aiohttp
from aiohttp import web

from tests.rig.standin import StandIn


class Queue:
    def __init__(self, moto, suffix="", **attributes):
        self._sqs = moto.client("sqs")
        self.name = f"queue-{uuid.uuid4().hex[:12]}{suffix}"
        attributes = {name: str(value) for name, value in attributes.items()}
        self.url = self._sqs.create_queue(QueueName=self.name, Attributes=attributes)["QueueUrl"]
        self.arn = self._attributes()["QueueArn"]

    def _attributes(self):
        return self._sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])["Attributes"]

    def send(self, *bodies, **fields):
        texts = [body if isinstance(body, str) else json.dumps(body) for body in bodies]
        entries = [{"Id": str(n), "MessageBody": text, **fields} for n, text in enumerate(texts)]
        for start in range(0, len(entries), 10):
            assert not self._sqs.send_message_batch(QueueUrl=self.url, Entries=entries[start : start + 10]).get(
                "Failed"
            )

    def sizes(self):
        """How many messages are visible, and how many hidden."""
        found = self._attributes()
        return int(found["ApproximateNumberOfMessages"]), int(found["ApproximateNumberOfMessagesNotVisible"])

    def size(self):
        return sum(self.sizes())


class Front(StandIn):
    def __init__(self, moto):
        super().__init__()
        self._moto, self.intercept = moto, self._relay
        self.calls = []
        self.receiving = self.most_receiving = 0
        #: Gets the operation, its parameters and a function that asks moto. Returns the answer.
        self.handle = lambda operation, parameters, ask: ask(parameters)

    def of(self, operation):
        return [parameters for name, parameters in self.calls if name == operation]

    async def _relay(self, request):
        operation, parameters = request.headers["X-Amz-Target"].partition(".")[2], json.loads(await request.read())
        headers = {name: request.headers[name] for name in ("X-Amz-Target", "Content-Type", "Authorization")}
        self.calls.append((operation, parameters))

        async def ask(parameters):
            async with aiohttp.request("POST", self._moto.url, data=json.dumps(parameters), headers=headers) as reply:
                return web.Response(status=reply.status, body=await reply.read(), content_type=reply.content_type)

        self.receiving += operation == "ReceiveMessage"
        self.most_receiving = max(self.most_receiving, self.receiving)
        try:
            return await self.handle(operation, parameters, ask)
        finally:
            self.receiving -= operation == "ReceiveMessage"
