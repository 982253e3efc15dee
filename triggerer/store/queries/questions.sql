-- What a task's or trigger's process may ask its node. Only plain values come back.

-- name: conf
select conf from triggerer.run where id = triggerer.run_of($1);

-- name: events
select e.asset, e.key, e.payload, triggerer.epoch(e.at)
from triggerer.run r join triggerer.asset_event e on e.id = any(r.events)
where r.id = triggerer.run_of($1) order by e.id;

-- name: xcom_pull
select name, value from triggerer.pull($1, $2, $3);

-- name: xcom_push
insert into triggerer.xcom as old (task, key, value)
select id, $3, $4 from triggerer.task t where id = $1 and triggerer.holds_claim(t, $2)
on conflict (task, key) do update set value = excluded.value, pushed_at = now() where old.value <> excluded.value;

-- name: keep_event
-- Stores the event of a wait on a worker, before it is acknowledged or used. No row means that the claim is lost.
update triggerer.task set event = $3, acked = $4, memory = coalesce($5, memory), method = $6, kwargs = $7, waits = $8
where id = $1 and token = $2 and state = 'running' returning triggerer.keep_positions(case when $4 then $5 end);

-- name: begin_wait
-- Any earlier event has been used. With $4 the step only checks again; without, a lost worker's retry repeats it.
update triggerer.task set memory = coalesce($3, memory), acked = false, event = case when not $4 then event end,
    method = case when not $4 then method end, kwargs = case when not $4 then kwargs end
where id = $1 and token = $2 and state = 'running';

-- name: keep_state
update triggerer.task set memory = $3 where id = $1 and token = $2 and state = 'running';

-- name: check_log
select report from triggerer.check_log where task = $1;

-- name: write_check_log
insert into triggerer.check_log (task, report) values ($1, $2)
on conflict (task) do update set report = excluded.report, written_at = now();

-- name: keep_parts
-- Stores what a wait's parts have found, so that their events may be acknowledged. No row means that the claim is lost.
select true where triggerer.keep_parts($1, $2, $3);
