-- name: ended_tasks
-- The runs know how many have ended, so those that succeeded need not be read.
with others as (select state, count(*) from triggerer.task where (state > 'success') is true group by state)
select state::text, count from others
union all
select 'success', (coalesce(sum(g.size * r.runs - r.unfinished), 0) - (select coalesce(sum(count), 0) from others))::bigint
from (select graph, count(*) as runs, sum(unfinished) as unfinished from triggerer.run group by graph) r
join triggerer.graph g on g.id = r.graph;

-- name: live_nodes
select id, host, pid, version, roles, queues, running_tasks, slots, running_triggers, capacity, draining, started_at,
    run is not null as private, run, check_delay, check_advice
from triggerer.node where heartbeat_at > now() - lease order by started_at;

-- name: live_work
-- The census of the waits, and the other live tasks by state. What is left of the live runs is pending.
-- It reads no task that has ended, so that history costs nothing. States are text, which a new connection need not look up.
with others as (
    select state, count(*) from triggerer.task where holds and state = 'running' group by state
    union all select 'queued', count(*) from triggerer.task where state = 'queued'
    union all select state, count(*) from triggerer.task where due_at is not null group by state
), counted as (
    select state, count, trigger, pool, unowned, oldest from triggerer.wait_census
    union all select *, null, null, null, null from others
)
select state::text, count, trigger, pool, unowned, oldest from counted
union all
select 'pending', (select coalesce(sum(unfinished), 0) from triggerer.run where state in ('queued', 'running'))
    - (select sum(count)::bigint from counted where state is not null), null, null, null, null;

-- name: pools
-- `deferred` lacks each task's first slot, which the census of the waits has.
with running as (
    select pool, sum(pool_slots) as slots from triggerer.task where holds and state = 'running' group by pool
), queued as (
    select pool, sum(pool_slots) as slots from triggerer.task where state = 'queued' group by pool
), large as (
    -- The slots past its first of each deferred task that takes several. Most services have no such task.
    select g.pool, sum(g.pool_slots - 1) as slots from triggerer.graph_task g
    join triggerer.run r on r.graph = g.graph and r.state = 'running'
    join triggerer.trigger w on w.id = triggerer.first_task(r.id) + g.position and w.driver = 'triggerer'
    where g.pool_slots > 1 and exists (select from triggerer.graph_task where pool_slots > 1) group by g.pool
)
select p.name, p.slots, p.include_deferred, coalesce(h.slots, 0) as running, coalesce(q.slots, 0) as queued,
    coalesce(l.slots, 0) as deferred, greatest(p.slots - p.held, 0) as open
from triggerer.pool p left join running h on h.pool = p.name left join queued q on q.pool = p.name
left join large l on l.pool = p.name order by p.name;

-- name: unserved
-- By queue: the work that is ready and that no node has taken.
select queue, sum(waits)::bigint as waits, sum(tasks)::bigint as tasks from (
    select queue, count(*) filter (where driver = 'triggerer') as waits, count(*) filter (where driver = 'worker') as tasks
    from triggerer.trigger where node is null and driver <> 'step'
        and start_at < now() - interval '2 seconds' and unowned_at < now() - interval '2 seconds' group by queue
    union all select queue, 0, count(*) from triggerer.task where state = 'queued' group by queue
) work where queue not like 'run:%' group by queue order by queue;

-- name: unloadable_waits
select count(*) as waits, w.problem, (array_agg(r.dag_id || '.' || t.name || ' of run ' || r.run_id order by w.id))[:3] as names
from triggerer.trigger w join triggerer.task t using (id) join triggerer.run r on r.id = triggerer.run_of(w.id)
where w.problem is not null group by w.problem order by 1 desc limit 10;

-- name: import_errors
select file, error, since from triggerer.import_error order by file;

-- name: latest_failed_callbacks
select distinct on (given_up) *, count(*) over (partition by given_up) from triggerer.callback_failure
where not given_up or since > now() - interval '1 day' order by given_up desc, since desc;

-- name: failed_callbacks_of_run
select * from triggerer.callback_failure
where task between triggerer.first_task($1) and triggerer.last_task($1) order by since desc limit 100;

-- name: failed_callbacks_of_tasks
select * from triggerer.callback_failure where task = any($1::bigint[]) order by since;

-- name: set_pool
select triggerer.set_pool($1, $2, $3);

-- name: apply_pool
select triggerer.apply_pool($1);

-- name: service_gauges
-- A wait whose time is still far off has no owner on purpose, and does not count.
select count(*) as unowned, coalesce(triggerer.epoch(now()) - triggerer.epoch(min(greatest(start_at, unowned_at))), 0) as oldest,
    (select count(*) from triggerer.import_error) as import_errors,
    (select count(*) from triggerer.failed_callback where failed_at > now() - interval '1 day') as failed_callbacks,
    array(select unnest(roles) from triggerer.node where heartbeat_at > now() - lease and run is null and not draining) as roles
from triggerer.trigger where node is null and driver <> 'step' and start_at <= now() and queue not like 'run:%';

-- name: trouble_by_dag
-- Late tasks count also between two tries.
select 'late' as kind, (select dag_id from triggerer.run where id = key) as dag_id, sum(count)::bigint as count
from (select triggerer.run_of(task) as key, count(*) from triggerer.awaited where since is not null group by 1) by_run group by 2
union all
select 'failed', dag_id, count(*) from triggerer.run where state = 'failed' and ended_at > now() - interval '1 day' group by 2
order by 3 desc, 2;

-- name: watchers
select w.id, w.asset, w.name, t.classpath as trigger, t.about, w.error, w.failed_at,
    case when t.node = any((select triggerer.live_node_ids())::text[]) then t.node end as node,
    case when c.faulted then c.report end as report,
    (select at from triggerer.asset_event e where e.asset = w.asset order by id desc limit 1) as last_event_at
from triggerer.watcher w cross join lateral (select * from triggerer.trigger where id = w.wait offset 0) t
left join triggerer.check_log c on c.task = t.id
where w.id > $1::bigint order by w.id limit $2;

-- name: about_database
select current_setting('server_version') as version, triggerer.epoch(clock_timestamp()) as clock,
    current_setting('max_connections')::int as max_connections, current_setting('fsync')::boolean as fsync,
    (select sum(numbackends) from pg_stat_database) as connections, array(select id from triggerer.secret_key) as key_ids;

-- name: oldest_transaction
-- Its age is counted in later transactions, since only some roles may see when it began.
select pid, usename, application_name, triggerer.epoch(now()) - triggerer.epoch(xact_start) as seconds,
    greatest(age(backend_xmin), age(backend_xid)) as age
from pg_stat_activity
where coalesce(datname = current_database(), true) and greatest(age(backend_xmin), age(backend_xid)) > 10000
    and backend_type is distinct from 'autovacuum worker'
order by age desc limit 1;

-- name: notify
select pg_notify($1, $2);
