"""The built-in triggers. A user's own module or folder of this name is found through it too."""

import pkgutil
from typing import TYPE_CHECKING

from triggerer.exports import on_use
from triggerer.loading.modules import users_export

if TYPE_CHECKING:
    from triggers.clock import DateTimeTrigger as DateTimeTrigger
    from triggers.clock import DayOfWeekTrigger as DayOfWeekTrigger
    from triggers.clock import TimeDeltaTrigger as TimeDeltaTrigger
    from triggers.combined import AllOfTrigger as AllOfTrigger
    from triggers.combined import AnyOfTrigger as AnyOfTrigger
    from triggers.external_task import ExternalTaskTrigger as ExternalTaskTrigger
    from triggers.file.changes import FileChangesTrigger as FileChangesTrigger
    from triggers.file.trigger import FileTrigger as FileTrigger
    from triggers.ftp import FTPTrigger as FTPTrigger
    from triggers.hive.partitions import HivePartitionTrigger as HivePartitionTrigger
    from triggers.hive.partitions import NamedHivePartitionTrigger as NamedHivePartitionTrigger
    from triggers.http.trigger import HttpTrigger as HttpTrigger
    from triggers.kafka.trigger import AwaitMessageTrigger as AwaitMessageTrigger
    from triggers.postgres_notify import PostgresNotifyTrigger as PostgresNotifyTrigger
    from triggers.redis import RedisKeyTrigger as RedisKeyTrigger
    from triggers.s3.changes import S3ChangesTrigger as S3ChangesTrigger
    from triggers.s3.keys import S3KeyTrigger as S3KeyTrigger
    from triggers.s3.notifications import S3EventTrigger as S3EventTrigger
    from triggers.s3.unchanged import S3KeysUnchangedTrigger as S3KeysUnchangedTrigger
    from triggers.sftp.trigger import SFTPTrigger as SFTPTrigger
    from triggers.sql.trigger import SqlTrigger as SqlTrigger
    from triggers.sqs.trigger import SqsTrigger as SqsTrigger
    from triggers.webhdfs.trigger import WebHdfsTrigger as WebHdfsTrigger
    from triggers.webhook import WebhookTrigger as WebhookTrigger

__path__ = pkgutil.extend_path(__path__, __name__)

# Imported on use, since each process that runs a task imports its DAG file.
__all__, __getattr__ = on_use(__name__, users_export)
