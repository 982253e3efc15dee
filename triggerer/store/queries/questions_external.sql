-- What a wait for another DAG's run asks.

-- name: watch_dag
-- Has a DAG's changes announced. Gives whether they were not before, whether the DAG is known, whether a node is still
-- reading its folder, and the DAG's schedule.
with added as (
    insert into triggerer.watched_dag select $1::text
    where not exists (select from triggerer.watched_dag where dag_id = $1)
    on conflict do nothing returning true
)
select exists (select from added),
    exists (select from triggerer.dag where dag_id = $1 and present)
        or exists (select from triggerer.run where dag_id = $1 and private_file is not null),
    exists (select from triggerer.node where loading and not lapsed),
    (select schedule::text from triggerer.dag where dag_id = $1 and present);

-- name: external_states
-- For each pair of a logical date and a task id ('' for the whole run): the id of the newest run of that date, pruned
-- or not, the state, and whether the task is in that run's graph, or with no run in the DAG's.
select coalesce(p.run_id, r.run_id),
    case when w.name = '' then coalesce(p.state, r.state)::text
         when p.id is null then t.state::text else p.tasks->>w.name end,
    w.name = '' or case when p.id is null then g.name is not null else p.tasks ? w.name end
from unnest($2::text[], $3::text[]) with ordinality w(date, name, place)
left join lateral (
    select id, run_id, state, graph from triggerer.run
    where dag_id = $1 and logical_date = w.date::timestamptz order by id desc limit 1
) r on true
left join lateral (
    select id, run_id, state, tasks from triggerer.pruned_run
    where dag_id = $1 and logical_date = w.date::timestamptz and id > coalesce(r.id, 0) limit 1
) p on true
left join triggerer.graph_task g
    on g.graph = coalesce(r.graph, (select graph from triggerer.dag where dag_id = $1)) and g.name = w.name
left join triggerer.task t on t.id = triggerer.first_task(r.id) + g.position
order by w.place;
