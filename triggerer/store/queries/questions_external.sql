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
        or (select private_file from triggerer.run where dag_id = $1 order by logical_date desc limit 1) is not null,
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
    -- With `=` the order would be by id alone, and the planner could walk the primary key through every run.
    select id, run_id, state, graph from triggerer.run
    where dag_id = $1 and logical_date between w.date::timestamptz and w.date::timestamptz
    order by logical_date desc, id desc limit 1
) r on true
left join lateral (
    select id, run_id, state, tasks from triggerer.pruned_run
    where dag_id = $1 and logical_date = w.date::timestamptz and id > coalesce(r.id, 0) limit 1
) p on true
left join lateral (
    select name, position from triggerer.graph_task
    where graph = coalesce(r.graph, (select graph from triggerer.dag where dag_id = $1)) and name = w.name limit 1
) g on true
left join lateral (select state from triggerer.task where id = triggerer.first_task(r.id) + g.position limit 1) t on true
order by w.place;
