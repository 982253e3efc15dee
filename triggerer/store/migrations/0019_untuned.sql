-- The positions of its upstream tasks, if they are few. Their results come with its claim.
alter table graph_task add inputs int[];

-- With `id`, the newest run of a date is one entry, however many runs share that date.
drop index run_by_date;
create index run_by_date on run (dag_id, logical_date, id);
