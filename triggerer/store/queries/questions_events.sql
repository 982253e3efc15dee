-- What the triggers for signals, queues and changes ask.

-- name: check_signals
select * from triggerer.check_signals(array(
    select n::triggerer.taker from unnest($1::bigint[], $2::bigint[], $3::int[], $4::boolean[], $5::text[], $6::boolean[]) n));

-- name: take_signals
-- Uses up the signals that a wait has taken tentatively.
select * from triggerer.take_signals(array(
    select n::triggerer.taker from unnest($1::bigint[], $2::bigint[], $3::int[], $4::boolean[], $5::text[], '{}'::boolean[]) n));

-- name: signalled_since
-- The latest signal's id, and the topics of those since $1, or of the last ones if that is null.
select latest, array(
    select distinct triggerer.signal_topic(name, dag_id, run_id) from triggerer.signal
    where id > coalesce($1, latest - 10000) and id <= latest)
from (select coalesce(max(id), 0) as latest from triggerer.signal) newest;

-- name: watch_signal
insert into triggerer.awaited_signal (name, task, wait) values ($1, $2, 0) on conflict (name, task) do update set since = now();

-- name: signals_after
-- For a watcher, which belongs to no DAG. With `name = $1`, the planner could walk the primary key through every signal.
select id, key, payload from triggerer.signal
where name = any(array[$1::text]) and run_id = '' and dag_id = '' and id > $2
    and ($2 > 0 or sent_at > now() - triggerer.signal_lifetime())
order by name, id limit 20;

-- name: store_on_kill
-- For a part of a combined wait. The lock keeps the run from being pruned under it.
with stored as (
    insert into triggerer.callback (task, kind, try_number, task_state, detail, spec, queue)
    select t.id, 'kill', t.try_number, t.state, $3, $1, t.queue
    from triggerer.task t join triggerer.run r on r.id = triggerer.run_of(t.id) where t.id = $2 for key share of r)
select true from triggerer.hint('callbacks');

-- name: leave_parcels
select triggerer.leave_parcels($1, $2, $3, $4);

-- name: read_parcels
select * from triggerer.read_parcels($1, $2);

-- name: drop_parcels
select triggerer.drop_parcels($1, $2, $3);

-- name: states_of_source
select memory from triggerer.watcher where source = $1;

-- name: known_items
select array(select fingerprint from triggerer.watcher_item where watcher = $1);

-- name: add_items
insert into triggerer.watcher_item select $1, unnest($2::bigint[]) on conflict do nothing;

-- name: forget_items
delete from triggerer.watcher_item where ctid = any(array(
    select (select ctid from triggerer.watcher_item where watcher = $1 and fingerprint = gone) from unnest($2::bigint[]) gone));
