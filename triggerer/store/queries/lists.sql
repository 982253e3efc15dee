-- What people look at: DAGs, runs, tasks, waits and logs.

-- name: list_dags
select d.dag_id, d.file, d.present, d.paused, d.description, d.tags, d.timezone, d.schedule, d.assets, d.max_active_runs,
    d.per_event is not null as per_event, extract(epoch from d.retention)::float8 / 86400 as retention_days,
    nullif(d.next_fire, 'infinity') as next_run, live.running, live.queued,
    (select error from triggerer.import_error e where e.file = d.file) as import_error,
    array(select state::text from triggerer.run r where r.dag_id = d.dag_id order by logical_date desc limit 14) as recent
from (
    select * from triggerer.dag
    where dag_id > $1 and ($3::text is null or dag_id = $3)
        and ($4::text is null or strpos(lower(dag_id || ' ' || array_to_string(tags, ' ')), lower($4)) > 0)
    order by dag_id limit $2) d,
lateral (
    select count(*) filter (where state = 'running') as running, count(*) filter (where state = 'queued') as queued
    from triggerer.run r where r.dag_id = d.dag_id and state in ('queued', 'running')) live
order by d.dag_id;

-- name: list_runs
select r.id, r.dag_id, r.run_id, r.state, r.logical_date, r.created_at, r.ended_at, r.unfinished,
    coalesce(r.first_started, r.started_at) as started_at, case when r.first_started is not null then r.started_at end as restarted_at,
    coalesce(r.private_zone, (select timezone from triggerer.dag where dag_id = r.dag_id), 'UTC') as timezone,
    (select size from triggerer.graph where id = r.graph) as tasks
from triggerer.find_runs($1, $2, coalesce($3::timestamptz, 'infinity'), $4, $5) r;

-- name: count_runs
-- Up to $3. `find_runs` would sort the live ones first.
select case when $2::triggerer.run_state < 'success' then (
    select count(*) from (
        select from (select dag_id, state from triggerer.run where state in ('queued', 'running') offset 0) live
        where state = $2 and ($1::text is null or dag_id = $1) limit $3::int) counted)
else (select count(*) from triggerer.find_runs($1, $2, 'infinity', 1::bigint << 62, $3)) end;

-- name: list_dated_runs
select r.id, r.dag_id, r.run_id, r.state, r.logical_date, r.created_at, r.ended_at, r.unfinished,
    coalesce(r.first_started, r.started_at) as started_at, case when r.first_started is not null then r.started_at end as restarted_at,
    coalesce(r.private_zone, (select timezone from triggerer.dag where dag_id = r.dag_id), 'UTC') as timezone,
    (select size from triggerer.graph where id = r.graph) as tasks, r.graph, r.private_file
from triggerer.find_dated_runs($1, $2, $3, $4, coalesce($5::timestamptz, 'infinity'), $6, $7) r;

-- name: zones
-- Of the DAG $1, or of all that have runs.
with recursive named(dag_id) as (
    select coalesce($1::text, (select min(dag_id) from triggerer.run)) collate "C"
    union all
    select (select min(dag_id) from triggerer.run r where r.dag_id > named.dag_id) from named where dag_id is not null and $1 is null
)
select dag_id, coalesce(timezone, (
    select private_zone from triggerer.run r where r.dag_id = named.dag_id order by logical_date desc limit 1), 'UTC')
from named left join triggerer.dag using (dag_id) where dag_id is not null;

-- name: locate_run
-- The run of that id or, if $3 allows, the one that was made last.
(select id, run_id from triggerer.run where dag_id = $1 and run_id = $2)
union all
(select id, run_id from triggerer.run where dag_id = $1 and $3 order by id desc limit 1)
limit 1;

-- name: has_runs
select from triggerer.run where dag_id = $1 order by logical_date limit 1;

-- name: show_run
select r.dag_id, r.run_id, r.state, r.logical_date, r.created_at, r.ended_at, r.unfinished,
    coalesce(r.first_started, r.started_at) as started_at, case when r.first_started is not null then r.started_at end as restarted_at,
    coalesce(r.private_zone, (select timezone from triggerer.dag where dag_id = r.dag_id), 'UTC') as timezone, r.conf,
    (select size from triggerer.graph where id = r.graph) as tasks,
    (select json_object_agg(state, count order by state) from (
        select state, count(*) from triggerer.task
        where id between triggerer.first_task($1) and triggerer.last_task($1) group by state) counted) as states
from triggerer.run r where r.id = $1;

-- name: locate_task
select triggerer.first_task(r.id) + g.position as id
from triggerer.run r join triggerer.graph_task g on g.graph = r.graph and g.name = $2 where r.id = $1;

-- name: list_tasks
-- A run's tasks from id $2 on, with all that explains their states.
with page as materialized (
    select * from triggerer.task
    where id between $2 and triggerer.last_task($1) and ($4::triggerer.task_state[] is null or state = any($4))
    order by id limit $3
), links as (
    select triggerer.first_task($1) + d as id, triggerer.first_task($1) + g.position as upstream
    from triggerer.graph_task g, unnest(g.downstream) d
    -- Given `=`, the planner expects a graph of the usual size, which one very large graph makes a good part of the table.
    where g.graph between (select graph from triggerer.run where id = $1) and (select graph from triggerer.run where id = $1)
        and g.downstream <> '{}'
        and d between (select triggerer.position_of(min(id)) from page) and (select triggerer.position_of(max(id)) from page)
), upstream as materialized (
    select l.id, array_agg(u.name order by l.upstream) as names, array_agg(u.state::text order by l.upstream) as states
    from links l, lateral (select name, state from triggerer.task where id = l.upstream offset 0) u
    where l.id in (select id from page) group by l.id
)
select t.id, t.name as task_id, g.operator, t.state, t.try_number, t.tries_before, g.retries, t.since, t.due_at, t.node,
    t.pool, t.pool_slots, t.holds, t.queue, t.error, (t.trail).states, (t.trail).times, g.trigger_rule,
    coalesce(t.missing_since, (select missing_since from triggerer.trigger w where w.id = t.id)) as missing_since,
    coalesce(u.names, '{}') as upstream, coalesce(u.states, '{}') as upstream_states,
    r.id as run, r.dag_id, r.run_id, r.state as run_state, r.private_file, d.paused, d.max_active_runs
from page t
cross join lateral (select * from triggerer.graph_task where graph = t.graph and position = triggerer.position_of(t.id) offset 0) g
join triggerer.run r on r.id = $1
left join triggerer.dag d on d.dag_id = r.dag_id
left join upstream u on u.id = t.id
order by t.id;

-- name: pool_room
select name, slots, include_deferred, slots - held as open from triggerer.pool where name = any($1::text[]);

-- name: task_history
select left(t.result, $2) as result, length(t.result) > $2 as cut,
    array(select row(try_number, error) from triggerer.attempt
          where task = t.id and error is not null order by try_number desc limit 50) as errors,
    (select report from triggerer.check_log where task = t.id) as report
from triggerer.task t where t.id = $1;

-- name: interventions
select action, actor as by, at from triggerer.intervention
where run = triggerer.run_of($1) and $1 = any(tasks) order by at desc limit 50;

-- name: read_log
-- Try $2, or the latest, without the parts that end before offset $3.
select t.state, t.try_number as tries, n.try_number, coalesce(a.size, 0) as size, coalesce(length(a.head), 0) as head_size,
    coalesce(a.error, case when n.try_number = t.try_number and t.state = 'failed' then t.error end) as error,
    coalesce(substr(a.head, least($3::bigint, length(a.head))::int + 1), '') as head,
    coalesce(right(a.tail, least(greatest(a.size - $3, 0), length(a.tail))::int), '') as tail
from triggerer.task t cross join lateral (select coalesce($2::int, greatest(t.try_number, 1)) as try_number) n
left join triggerer.attempt a on a.task = t.id and a.try_number = n.try_number
where t.id = $1;

-- name: find_waits
select triggerer.find_waits($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: fitting_waits
select triggerer.fitting_waits($1, $2, $3, $4, $5, $6, $7, $8);

-- name: all_waits
-- In no order. Its plan is not pinned, so that a filter that is null costs nothing.
select array(
    select id from triggerer.waits_that_fit($3, $4, $5, $6, $7) id
    where triggerer.is_among(triggerer.run_of(id), runs)) as ids
from (select case when coalesce($1::text, $2::text) is not null then array(
    select id from triggerer.run
    where state in ('queued', 'running') and ($1 is null or dag_id = $1) and ($2 is null or run_id = $2) order by id
) end as runs offset 0) named;

-- name: later_wait
select triggerer.later_wait($1, $2);

-- name: wait_texts
-- For a search: the waits in a range of ids, and those of them whose labels hold $3. It leaves out what the other filters
-- plainly exclude, and `fitting_waits` decides. Its plan is not pinned, so that a filter that is null costs nothing.
select array_agg(id) as ids, array_agg(about) as texts, array_agg(id) filter (where strpos(label, $3) > 0) as named
from triggerer.trigger w
where id > $1 and id <= $2 and watcher is null and ($4::text is null or label like $4)
    and ($5::text is null or classpath = $5) and ($6::text is null or node = $6 or driver = 'step')
    and ($7::text is distinct from 'unowned' or triggerer.is_unowned(w, (select triggerer.live_node_ids())))
    and ($7 is distinct from 'faulted' or id in (select task from triggerer.check_log where faulted and task between $1 and $2))
    and (not $8 or id in (select task from triggerer.lateness where since is not null and task between $1 and $2));

-- name: troubled_waits
-- The first $1 of the late waits, or else of the faulted ones.
select w.about, w.trigger, w.report, (select dag_id from triggerer.run where id = triggerer.run_of(w.id)) as dag_id
from triggerer.waits_among(triggerer.find_waits(
    0, $1, null, null, null, null, null, case when not $2 then 'faulted' end, $2)) w
order by w.id;

-- name: show_waits
select w.*, r.dag_id, r.run_id from triggerer.waits_among($1) w,
lateral (select dag_id, run_id from triggerer.run where id = triggerer.run_of(w.id) offset 0) r order by w.id;

-- name: ask_for_reports
-- Those that were written a moment ago are not asked for again.
select now() as asked_at, triggerer.nudge(array(
    select id from unnest($1::bigint[]) id
    where not exists (select from triggerer.check_log where task = id and written_at > now() - $2::interval)), 'report') as ids;

-- name: count_reports
select count(*) from triggerer.check_log where task = any($1::bigint[]) and written_at >= $2;

-- name: wait_census
select * from triggerer.wait_census;

-- name: count_troubled
select (select count(*) from triggerer.lateness l
        where since is not null and (select true from triggerer.trigger where id = l.task)) as late,
    (select count(*) from triggerer.check_log c, (select triggerer.live_node_ids() as ids offset 0) live
     where c.faulted and (
        select watcher is null and c.written_at >= created_at and (driver = 'step' or node = any(live.ids))
        from triggerer.trigger where id = c.task)) as faulted;
