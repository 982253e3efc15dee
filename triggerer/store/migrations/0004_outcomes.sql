-- How a pruned run ended, for an ExternalTaskSensor that asks later. Of the runs of one date, the newest counts.
create table pruned_run (
    dag_id text collate "C",
    logical_date timestamptz,
    id bigint not null,  -- As it was in `run`.
    pruned_at timestamptz not null default now(),
    state run_state not null constraint pruned_run_has_ended check (state >= 'success'),
    run_id text collate "C" not null,
    tasks jsonb not null constraint pruned_run_has_states_by_name check (jsonb_typeof(tasks) = 'object'),
    constraint one_pruned_run_for_each_date primary key (dag_id, logical_date)
);
create index pruned_run_by_age on pruned_run (pruned_at);
