-- A signal may be for one DAG, or for one run of it. Empty means any.
alter table signal
    add dag_id text collate "C" not null default '',
    add run_id text collate "C" not null default '',
    -- Whether any wait may have it although its run did not exist yet. Version 1 promised that of every signal.
    add early boolean not null default true,
    add woke int not null default 0,
    add constraint signal_for_a_run_names_its_dag check (run_id = '' or dag_id <> ''),
    drop constraint signal_name_key_key,
    add constraint one_signal_for_each_key unique (name, key, dag_id, run_id);
alter table signal alter early drop default;
drop index signal_by_name;
create index signal_by_name on signal (name, run_id, id);

alter table task add cleared_at timestamptz;

-- The names that a task's wait, or a watcher, has asked for. A row that is older than the wait is an earlier wait's.
create table awaited_signal (
    name text collate "C",
    task bigint,
    wait int not null,
    since timestamptz not null default now(),
    primary key (name, task)
);
create index awaited_signal_by_ending on awaited_signal (reverse(name), task);

alter table callback
    drop crashes,
    add attempts int not null default 0,  -- Those that failed.
    add failing_since timestamptz,
    add error text,
    add done text not null default '[]';  -- As JSON: the functions of its list that are not to be called again.

-- A callback that was given up. It outlives its run, so that `status` can still name it.
create table failed_callback (
    id bigint primary key,
    task bigint not null,
    failed_at timestamptz not null default now(),
    attempts int not null,
    kind text not null,
    dag_id text collate "C" not null,
    run_id text collate "C" not null,
    task_id text collate "C" not null,
    error text not null
);
create index failed_callback_of_task on failed_callback (task);
create index failed_callback_by_age on failed_callback (failed_at);
create index callback_failing on callback (failing_since) where failing_since is not null;
