"""What a round of 5,000 ExternalTaskSensors costs the database, when the other DAG's runs share one logical date."""

from datetime import UTC, datetime

from benchmarks import workload
from tests.rig import until

_DAGS = """
from datetime import timedelta
from sensors import ExternalTaskSensor

with DAG("upstream"):
    EmptyOperator(task_id="load")

with DAG("waits"):
    for n in range({waits}):
        ExternalTaskSensor(task_id=str(n), external_dag_id="upstream", external_task_id="load",
                           execution_delta=timedelta(minutes=n), deferrable=True, poke_interval=1)
"""
_TOTALS = """
select coalesce(sum(rows), 0)::float8, coalesce(sum(total_exec_time), 0) from public.pg_stat_statements
where dbid = (select oid from pg_database where datname = current_database())
    and query like '%triggerer.pruned_run%' and query not like '%pg_stat_statements%'
"""


async def _round_ms(service, waits):
    """The mean of enough rounds for the prepared statement to settle on a plan."""
    [(rows, spent)] = await service.sql(_TOTALS)

    async def enough():
        [(rows_now, spent_now)] = await service.sql(_TOTALS)
        return rows_now - rows >= 8 * waits and (spent_now - spent) * waits / (rows_now - rows)

    return await until(enough, timeout=120, step=0.5)


async def measure(bench):
    waits = 500 if bench.quick else 5000
    async with bench.service() as service:
        await service.sql("create extension pg_stat_statements schema public")
        await service.sql("alter table run set (autovacuum_enabled = off)")
        service.write(_DAGS.format(waits=waits))
        await service.serve()
        await service.client.start_many("upstream", [{}] * waits, logical_date=datetime(2020, 1, 1, tzinfo=UTC))
        await workload.settled(service, step=0.1)
        await service.client.start("waits")
        await service.reach("deferred", waits)
        work = f"{waits:,} ExternalTaskSensors: the database's time for a round"
        bench.record(f"{work}, before ANALYZE", await _round_ms(service, waits), "ms")
        await service.sql("analyze")
        bench.record(f"{work}, after ANALYZE", await _round_ms(service, waits), "ms")
