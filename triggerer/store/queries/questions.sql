-- What a task's or trigger's process may ask its node. Only plain values come back.

-- name: conf
select conf from triggerer.run where id = triggerer.run_of($1);

-- name: events
select e.asset, e.key, e.payload, triggerer.epoch(e.at)
from triggerer.run r join triggerer.asset_event e on e.id = any(r.events)
where r.id = triggerer.run_of($1) order by e.id;

-- name: xcom_pull
-- This and the next take many askers' arguments as columns. Each row begins with its asker's place among those.
-- It gives the results, or the values pushed under a key, of the named tasks in a run; with no names of all, oldest first.
select a.place, t.name, coalesce(x.value, case when a.key = 'return_value' then t.result end)
from unnest($1::bigint[], $2::jsonb[], $3::text[]) with ordinality a(asker, names, key, place)
cross join lateral (
    select triggerer.first_task(id) as first, graph from triggerer.run where id = triggerer.run_of(a.asker) offset 0) r
cross join lateral (
    select generate_series(0, size - 1) from triggerer.graph where id = r.graph and a.names is null
    union all
    select (select position from triggerer.graph_task where graph = r.graph and name = wanted)
    from jsonb_array_elements_text(a.names) wanted) g(position)
cross join lateral (select id, name, result, since from triggerer.task where id = r.first + g.position offset 0) t
left join lateral (select value, pushed_at from triggerer.xcom where task = t.id and key = a.key offset 0) x on true
order by a.place, coalesce(x.pushed_at, t.since);

-- name: xcom_push
insert into triggerer.xcom as old (task, key, value)
select task, key, value from unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[]) a(task, token, key, value)
where (select triggerer.holds_claim(t, a.token) from triggerer.task t where t.id = a.task) order by task, key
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
