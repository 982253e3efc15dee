-- What a person does to DAGs and tasks.

-- name: set_paused
select triggerer.set_paused($1, $2);

-- name: act
select * from triggerer.act($1, $2, $3, $4);

-- name: advance
select triggerer.advance($1);

-- name: find_tasks
-- A run's tasks: those named, or all when $2 is null.
select t.id, t.name, t.state from triggerer.task t
where t.id between triggerer.first_task($1) and triggerer.last_task($1) and ($2::text[] is null or t.name = any($2))
order by t.id;
