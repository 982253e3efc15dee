-- The tables are private. Only the view `backlog` is promised to outside readers.

create type task_state as enum (
    'pending', 'queued', 'running', 'deferred', 'up_for_reschedule', 'up_for_retry',
    'success', 'failed', 'skipped', 'upstream_failed', 'cancelled'
);
create type run_state as enum ('queued', 'running', 'success', 'failed', 'cancelled');

-- Every claim takes a new token, and every later write must bring it.
create sequence claim_token cache 64;

create table node (
    id text collate "C" primary key,
    session bigint not null,  -- Changes when the node loses its lease or rejoins, which fences its earlier writes.
    host text not null,
    pid int not null,
    version text not null,
    roles text[] not null,
    queues text[] not null,
    run bigint,  -- The one run of a `triggerer run` process.
    slots int not null,
    capacity int not null,
    key_ids text[] not null,
    lease interval not null,
    connections text,  -- Their application_name. Null behind a pooler, which hides whether the node has any.
    running_tasks int not null default 0,
    running_triggers int not null default 0,
    loading boolean not null default false,
    draining boolean not null default false,
    lapsed boolean not null default false,
    started_at timestamptz not null default now(),
    heartbeat_at timestamptz not null default now(),
    steady_since timestamptz not null default now()  -- Since when its heartbeats have had no gap.
) with (fillfactor = 30);

-- What a node must learn about work that it holds.
create table notice (
    node text collate "C" not null,
    kind text not null constraint notice_kind check (kind in ('revoke', 'poke', 'report')),
    token bigint not null
);
create index notice_of_node on notice (node);

-- Fingerprints of the keys that stored arguments may be encrypted with.
create table secret_key (id text primary key, active boolean not null);
create unique index one_active_key on secret_key (active) where active;

create table pool (
    name text collate "C" primary key,
    slots int not null constraint pool_has_slots check (slots > 0),
    include_deferred boolean not null default false
);
insert into pool values ('default_pool', 128);

-- A version of a DAG's shape. It never changes, so a run keeps the one that it started with.
create table graph (
    id int generated always as identity primary key,
    digest text not null unique,
    size int not null,
    callbacks text[] not null,
    used_at timestamptz not null default now()
);
create table graph_task (
    graph int not null references graph on delete cascade,
    position int not null,
    name text collate "C" not null,
    operator text not null,
    upstreams int not null,
    downstream int[] not null,
    trigger_rule text not null,
    pool text not null,
    pool_slots int not null,
    priority int not null,
    queue text not null,
    retries int not null,
    retry_delay float8 not null,
    retry_factor float8 not null,
    max_retry_delay float8 not null,
    timeout float8,
    execution_timeout float8,
    repeatable_start boolean not null,  -- The step only checks, so losing it costs no retry.
    repeatable_resume boolean not null,
    callbacks text[] not null,
    outlets text[] not null,
    primary key (graph, position),
    unique (graph, name)
);

create table dag (
    dag_id text collate "C" primary key,
    file text not null,
    graph int not null references graph,
    present boolean not null default true,  -- False once no file defines it.
    paused boolean not null default false,
    description text,
    tags text[] not null,
    timezone text not null,
    schedule text,  -- A `Schedule` as JSON.
    assets jsonb,  -- Alternatives, each a list of asset names.
    max_active_runs int,
    last_fired timestamptz,
    next_fire timestamptz,
    gathering boolean not null default false,  -- Its asset events have had to wait, so one run takes them all.
    updated_at timestamptz not null default now()
);
create table import_error (file text primary key, error text not null, since timestamptz not null default now());

create table run (
    id bigint generated always as identity primary key,
    logical_date timestamptz not null,
    interval_start timestamptz not null,
    created_at timestamptz not null default now(),
    started_at timestamptz,
    ended_at timestamptz,
    graph int not null,
    unfinished int not null constraint run_counts_down check (unfinished >= 0),
    state run_state not null,
    verdict run_state not null default 'success',  -- What `state` becomes when the last task ends.
    by_hand boolean not null,
    dag_id text collate "C" not null,
    run_id text collate "C" not null,
    private_file text,  -- Set for a run of `triggerer run`, which services leave alone.
    conf text not null,
    events bigint[],
    unique (dag_id, run_id)
) with (fillfactor = 80);
create index run_by_date on run (dag_id, logical_date);
create index run_live on run (dag_id, state, by_hand, logical_date) where state in ('queued', 'running');
create index run_gone_wrong on run (id) where state in ('failed', 'cancelled');

-- A task's id is its run's id, then 20 bits of its position in the graph. So the primary key also finds a run's
-- tasks, and a downstream task's id is a sum.
create table task (
    id bigint primary key,
    token bigint,
    event_token bigint,  -- The claim whose event was stored, for a node that must know before it acknowledges.
    turn bigint,  -- Stands in for its id in the queue after a pause, so that it goes behind those already there.
    since timestamptz not null default now(),
    due_at timestamptz,
    first_started timestamptz,
    try_started timestamptz,
    missing_since timestamptz,  -- Since when no node has found its code.
    refused_at timestamptz,  -- When a node last could not.
    graph int not null,
    state task_state not null,
    priority int not null,
    pool_slots int not null,
    try_number int not null default 0,
    tries_before int not null default 0,  -- Tries before it was last cleared, which do not count against `retries`.
    start_try int not null default 0,  -- The try in which `execute` last began; one that repeats a lost step is not that.
    waits int not null default 0,  -- The number of its latest wait since then.
    up_success int not null default 0,
    up_failed int not null default 0,
    up_skipped int not null default 0,
    crashes smallint not null default 0,
    holds boolean not null default false,  -- Whether it takes up its pool's slots.
    woken boolean not null default false,
    acked boolean,  -- Whether its `event` is gone from its source.
    name text collate "C" not null,
    pool text collate "C" not null,
    queue text collate "C" not null,
    node text collate "C",
    method text,
    kwargs text,
    event text,
    memory text,  -- context["state"], and on a second line what the parts of a combined wait have found.
    result text,
    error text,
    trail bigint[] not null default '{}'  -- Its latest states; see `stamp`.
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 1);
-- A task that already holds its slots waits in the lane '', which no full pool blocks.
create index task_ready on task ((case when holds then '' else pool end), queue, priority desc, woken desc,
    coalesce(turn, id), since) where state = 'queued';
create index task_ready_large on task (pool, pool_slots) where state = 'queued' and pool_slots > 1;
create index task_holding on task (pool) where holds;
create index task_due on task (due_at) where due_at is not null;

-- One row for each deferred task, under the task's id, and for each running watcher, under minus its id.
create table trigger (
    id bigint primary key,
    token bigint,
    created_at timestamptz not null default now(),
    start_at timestamptz not null,  -- No node takes it before then.
    unowned_at timestamptz not null default now(),
    deadline timestamptz,
    sweep_at timestamptz,  -- When its owner has had time for the last check.
    missing_since timestamptz,
    refused_at timestamptz,
    claims int not null default 0,
    has_on_kill boolean not null default false,
    finishes boolean,  -- Whether its event is its task's result.
    signal bytea,  -- The hash of the name of the signal that it waits for, if that is all that it does.
    node text collate "C",
    refused_by text,
    queue text collate "C" not null,
    pool text collate "C",  -- Its task's, so that counting by pool needs no join.
    classpath text not null,
    overdue text,  -- The outcome when the deadline passes with no check.
    limit_name text,
    about bytea not null,  -- Encrypted, since it repeats arguments.
    spec bytea not null  -- Encrypted: the arguments and the terms of the wait.
) with (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 1);
create index trigger_unowned on trigger (queue, start_at) where node is null;
create index trigger_owned on trigger (node) where node is not null;
create index trigger_signal on trigger (signal) where signal is not null;
create index trigger_deadline on trigger (deadline) where deadline is not null;

create table callback (
    id bigint generated always as identity primary key,
    task bigint not null,
    kind text not null,
    try_number int not null,
    task_state task_state not null,
    detail text,
    spec bytea,
    memory text,  -- For the `on_kill` of a wait on a worker, which has no `spec`: the state to build its trigger from.
    queue text collate "C" not null,
    node text collate "C",
    token bigint,
    crashes int not null default 0,
    created_at timestamptz not null default now(),
    due_at timestamptz not null default now()
);
create index callback_ready on callback (queue, due_at) where node is null;
create index callback_of_task on callback (task);

create table xcom (
    task bigint,
    key text collate "C",
    value text not null,
    pushed_at timestamptz not null default now(),
    primary key (task, key)
);

-- One try's output, of which the start and the end are kept, and the error that ended it if it was retried.
create table attempt (
    task bigint,
    try_number int,
    size bigint not null default 0,  -- Characters written in all.
    last_write bigint,
    error text,
    head text not null default '',
    tail text not null default '',
    primary key (task, try_number)
);

-- A wait's checks, as JSON. It is written when a fault starts or ends and when someone asks, never for each check.
create table check_log (
    task bigint primary key,
    report text not null,
    faulted boolean generated always as (report::json #>> '{entries,-1,fault}' = 'true') stored,
    written_at timestamptz not null default now()
);
create index check_log_faulted on check_log (task) where faulted;

create table watcher (
    id int generated always as identity primary key,
    asset text collate "C" not null,
    name text collate "C" not null,
    digest text,  -- Of the trigger that runs; null when no DAG uses the watcher.
    source text generated always as (nullif(split_part(digest, '@', 2), '')) stored,  -- See `BaseTrigger.source`.
    changed_at timestamptz not null default now(),
    memory text,
    error text,
    failures int not null default 0,
    failed_at timestamptz,
    unique (asset, name)
);
create index watcher_by_source on watcher (source) where source is not null;
-- A message that another process took from a watcher's source, kept until the watcher has looked at it.
create table parcel (
    watcher int not null references watcher on delete cascade,
    key text collate "C" not null,
    id bigint generated always as identity,
    source text not null,
    body text not null,
    left_at timestamptz not null default now(),
    primary key (watcher, key)
);
create index parcel_in_order on parcel (watcher, source, id);
create index parcel_by_age on parcel (left_at);
-- Fingerprints of the files or objects that a watcher has reported and that still exist. They outlive their events.
create table watcher_item (
    watcher int not null references watcher on delete cascade,
    fingerprint bigint not null,
    primary key (watcher, fingerprint)
);
create table asset_event (
    id bigint generated always as identity primary key,
    at timestamptz not null default now(),
    seen_at timestamptz not null default now(),  -- When its key last came, which is what retention counts from.
    watcher int,
    fingerprint uuid,  -- Of the key; for an event with none, of its place in the claim's stream.
    asset text collate "C" not null,
    key text,
    payload text not null,
    unique (watcher, fingerprint)
);
create index asset_event_of_asset on asset_event (asset, id);
-- Events commit in the order of their ids, so one number says which a DAG has had.
create table subscription (
    dag_id text collate "C",
    asset text collate "C",
    delivered bigint not null,
    primary key (dag_id, asset)
);

create table signal (
    id bigint generated always as identity primary key,
    sent_at timestamptz not null default now(),
    name text collate "C" not null,
    key text collate "C",
    payload text not null,
    unique (name, key)
);
create index signal_by_name on signal (name, id);
create table signal_receipt (
    signal bigint not null references signal on delete cascade,
    task bigint not null,
    dag_id text collate "C" not null,
    start_try int not null,  -- With `wait`: which of the task's waits has used the signal up. 0 if none has.
    wait int not null,
    primary key (signal, dag_id, task)
);
create index signal_receipt_of_task on signal_receipt (task);

-- DAGs that an ExternalTaskSensor has looked at, whose changes are therefore announced.
create table watched_dag (dag_id text collate "C" primary key);

-- What a node reports about one claim. `settle` lists the kinds.
create type outcome as (
    id bigint, token bigint, kind text, value text, error text, due float8, memory text, kill text, acked boolean
);
create type deferral as (
    id bigint, token bigint, memory text, method text, kwargs text, classpath text, start_at float8, deadline float8,
    grace float8, overdue text, limit_name text, has_on_kill boolean, about bytea, spec bytea, signal text, finishes boolean,
    number int
);
-- A wait that asks for a signal. A tentative one does not use it up.
create type taker as (id bigint, token bigint, wait int, tentative boolean, name text);

create view backlog as
select queue::text, sum(waits)::bigint as waits, sum(queued)::bigint as queued_tasks, sum(running)::bigint as running_tasks
from (
    select queue, 1 as waits, 0 as queued, 0 as running from trigger where start_at <= now()
    union all select queue, 0, 1, 0 from task where state = 'queued'
    union all select queue, 0, 0, 1 from task where holds and state = 'running'
) live
where queue not like 'run:%'
group by queue;

-- A step that a node has handed to a remote executor, under the token of its claim. See routines/remote_steps.sql.
create table remote_step (
    token bigint primary key,
    task bigint not null,
    node text collate "C" not null references node on delete cascade,
    runner text,  -- Who took it. Empty when the node withdrew it first.
    heard_at timestamptz,
    orders text[] not null default '{}',  -- For the runner: stop, give_back, poke, report.
    answer bytea  -- Encrypted, since it may hold a trigger's arguments.
) with (fillfactor = 30);
