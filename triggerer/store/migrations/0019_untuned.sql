-- The positions of its upstream tasks, if they are few. Their results come with its claim.
alter table graph_task add inputs int[];

-- With `id`, the newest run of a date is one entry, however many runs share that date.
drop index run_by_date;
create index run_by_date on run (dag_id, logical_date, id);

-- A page of the runs that went wrong, and a claim of callbacks, are each the head of an index.
drop index run_gone_wrong, callback_ready;
create index run_gone_wrong on run (state, id) where state in ('failed', 'cancelled');
create index run_gone_wrong_by_date on run (dag_id, state, logical_date, id) where state in ('failed', 'cancelled');
create index callback_ready on callback (queue, due_at, id) where node is null;
