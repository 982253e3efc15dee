"""Sensors for objects in S3."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any

from sensors.results import uses_event
from triggerer import BaseSensorOperator
from triggerer.sdk import is_template, seconds, whole_number
from triggers.clients.aws import DEFAULT_CONN_ID, Aws
from triggers.s3.keys import S3KeyTrigger
from triggers.s3.patterns import targets_of
from triggers.s3.unchanged import S3KeysUnchangedTrigger


class _S3Sensor(BaseSensorOperator):
    def __init__(
        self,
        *,
        aws_conn_id: str | None = DEFAULT_CONN_ID,
        region_name: str | None = None,
        verify: bool | str | None = None,
        botocore_config: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        Aws.of(botocore_config=botocore_config)
        self.aws_conn_id, self.region_name = aws_conn_id, region_name
        self.verify, self.botocore_config = verify, botocore_config

    def _shared_arguments(self) -> dict[str, Any]:
        names = ("aws_conn_id", "region_name", "verify", "botocore_config", "poke_interval")
        return {name: getattr(self, name) for name in names} | {"return_objects": uses_event(self)}


class S3KeySensor(_S3Sensor):
    """Waits until each of `bucket_key` has a match and `check_fn`, if any, is true. Returns the objects.

    A key is exact, a shell pattern with `wildcard_match`, or a regular expression with `use_regex`. `check_fn` gets one
    list of all the matches, each a dict of `metadata_keys`. The result is that list, with `Bucket` and `Key` in each.
    """

    template_fields = ("bucket_key", "bucket_name", "aws_conn_id", "region_name")

    def __init__(
        self,
        *,
        bucket_key: str | Iterable[str],
        bucket_name: str | None = None,
        wildcard_match: bool = False,
        use_regex: bool = False,
        check_fn: Callable[..., Any] | None = None,
        metadata_keys: Iterable[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.bucket_key, self.bucket_name = bucket_key, bucket_name
        self.wildcard_match, self.use_regex = wildcard_match, use_regex
        self.check_fn, self.metadata_keys = check_fn, metadata_keys
        known_now = [*(bucket_key if isinstance(bucket_key, list | tuple) else [bucket_key]), bucket_name or ""]
        if all(isinstance(text, str) and not is_template(text) for text in known_now):
            targets_of(bucket_key, bucket_name, wildcard_match, use_regex)

    def build_trigger(self, context: Any) -> S3KeyTrigger:
        return S3KeyTrigger(
            self.bucket_key,
            self.bucket_name,
            self.wildcard_match,
            self.use_regex,
            self.user_function("check_fn", context),
            self.metadata_keys,
            confirm_bucket=self.soft_fail or getattr(context["task"], "soft_fail", False),  # For a part: the whole's.
            **self._shared_arguments(),
        )


class S3KeysUnchangedSensor(_S3Sensor):
    """Waits until at least `min_objects` are under `prefix`, and none has changed for `inactivity_period`.

    An addition, a change of content or a deletion restarts that period; with `allow_delete=False` a deletion is an
    error. Returns the objects, each a dict of `Bucket`, `Key` and `Size`.
    """

    template_fields = ("bucket_name", "prefix", "aws_conn_id", "region_name")

    def __init__(
        self,
        *,
        bucket_name: str,
        prefix: str,
        inactivity_period: float | timedelta = 3600,
        min_objects: int = 1,
        previous_objects: Collection[str] | None = None,
        allow_delete: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.bucket_name, self.prefix = bucket_name, prefix
        self.inactivity_period = seconds(inactivity_period, "inactivity_period")
        self.min_objects = whole_number(min_objects, "min_objects", 0)
        self.previous_objects, self.allow_delete = previous_objects, allow_delete

    def build_trigger(self, context: Any) -> S3KeysUnchangedTrigger:
        return S3KeysUnchangedTrigger(
            self.bucket_name,
            self.prefix,
            self.inactivity_period,
            self.min_objects,
            self.previous_objects,
            self.allow_delete,
            **self._shared_arguments(),
        )
