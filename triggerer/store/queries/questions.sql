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

-- name: dag_file
select coalesce(r.private_file, d.file) from triggerer.run r left join triggerer.dag d using (dag_id)
where r.id = triggerer.run_of($1) and coalesce(r.private_file, d.file) is not null;

-- name: hold_wait
select * from triggerer.hold_wait($1, $2, $3);

-- name: report_wait
select triggerer.report_wait($1, $2);

-- name: keep_parts
-- Stores what a wait's parts have found, so that their events may be acknowledged. No row means that the claim is lost.
select true where triggerer.keep_parts($1, $2, $3, $4);
