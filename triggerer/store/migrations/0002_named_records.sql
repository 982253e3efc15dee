-- Records get named fields, illegal states get constraints, and large changes get a queue.
-- A trigger's `spec` is encrypted, so it stays as it is: runtime/specs.py reads each of its versions.

-- What travels between a node and the routines is installed with them.
drop type outcome, deferral, taker;

-- The routines that are installed. It has one row.
create table installed (release text not null, build text not null, routines text[] not null, fingerprint text not null);
create unique index one_installation on installed ((true));

-- A change that is too large for one turn at the state lock. See routines/postponed.sql.
create type postponed_kind as enum ('uncount', 'action', 'count', 'admit', 'hold');
create table postponed (
    id bigint generated always as identity,
    kind postponed_kind not null,
    done int not null default 0,  -- How many of `tasks` it has been carried out for.
    state task_state,
    reason text,
    runs bigint[] not null,
    tasks bigint[] not null,
    primary key (kind, id)
);
alter table postponed alter tasks set storage external;

-- Memory: the state on one line and a combined wait's parts on the next, becomes a record. A part has a memory too.
create function memory_of_lines(lines text) returns text language plpgsql strict as $$
declare parts jsonb := nullif(split_part(lines, E'\n', 2), '')::jsonb; side text;
begin
    foreach side in array '{parts,held}'::text[] loop
        continue when parts->side is null;
        -- A part's key had a digest of its class's path. Without one it is known by its name.
        parts := jsonb_set(parts, array[side], (
            select coalesce(jsonb_object_agg(
                case side when 'held' then regexp_replace(key, ' \w+$', '') else key end,
                value || jsonb_strip_nulls(jsonb_build_object(
                    'state', memory_of_lines(value->>'state'), 'part', regexp_replace(value->>'part', ' \w+$', '')))), '{}')
            from jsonb_each(parts->side)));
    end loop;
    return jsonb_strip_nulls(jsonb_build_object('version', 2, 'state', split_part(lines, E'\n', 1), 'parts', parts));
end $$;

-- The positions of its upstream tasks, if they are few. Their results come with its claim.
alter table graph_task add inputs int[];

-- What each claim and each end would otherwise look up in `graph_task`, at a tenth of their cost.
alter table task
    add timeout float8,
    add execution_timeout float8,
    add has_inputs boolean not null default false,
    add is_leaf boolean not null default true,
    add has_effects boolean not null default false;  -- Callbacks or outlets.
update task t set timeout = g.timeout, execution_timeout = g.execution_timeout, is_leaf = g.downstream = '{}',
    has_effects = g.callbacks <> '{}' or g.outlets <> '{}'
from graph_task g where g.graph = t.graph and g.position = t.id & 1048575;

create type trail as (states task_state[], times timestamptz[]);
create function trail_of_numbers(numbers bigint[]) returns trail language sql stable
return (
    select row(coalesce(array_agg((enum_range(null::task_state))[n % 16 + 1] order by place), '{}'),
               coalesce(array_agg(to_timestamp(n / 16 / 1000.0) order by place), '{}'))::trail
    from unnest(numbers) with ordinality u(n, place));

drop index task_ready, task_ready_large;
alter table task rename woken to woken_at;
alter table task
    alter woken_at drop default,
    alter woken_at drop not null,
    alter woken_at type timestamptz using case when woken_at then since end,
    alter trail drop default,
    alter trail type trail using trail_of_numbers(trail),
    alter trail set default row('{}', '{}')::trail,
    alter memory type text using memory_of_lines(memory),
    add sensor text,  -- With `method` and `kwargs`: its `Resume`.
    add starts_over boolean not null default false,  -- Its last try failed, and no wait has stored the memory since.
    add rejudge boolean not null default false;  -- An upstream task was cleared since its trigger rule let it start.
update task set method = 'execute', sensor = kwargs, kwargs = null where method = 'execute again';
-- A wait in reschedule mode had no row. Its next step makes one.
update task set due_at = now() where state = 'up_for_reschedule';
update callback set memory = memory_of_lines(memory);
update watcher set memory = memory_of_lines(memory);
drop function memory_of_lines, trail_of_numbers;

-- A task's counters follow its upstream tasks in every state, so that a clear can subtract from them.
update task t set up_success = ok, up_skipped = skipped, up_failed = ended - ok - skipped from (
    select (u.id >> 20 << 20) + d as id, count(*) filter (where u.state = 'success') as ok,
        count(*) filter (where u.state = 'skipped') as skipped, count(*) filter (where u.state >= 'success') as ended
    from task u join graph_task g on g.graph = u.graph and g.position = u.id & 1048575, unnest(g.downstream) d
    group by 1) tally
where t.id = tally.id and (up_success, up_skipped, up_failed) <> (ok, skipped, ended - ok - skipped);

drop index task_holding;
-- All running tasks hold. Asking for it keeps a search by id from taking this index instead, with all its dead rows.
create index task_running on task (node) where holds and state = 'running';
-- For counting the tasks that ended in another way than success. `is true` keeps every other statement from taking it.
create index task_not_successful on task (state) where (state > 'success') is true;
alter table task
    add constraint running_task_has_a_claim
        check (state <> 'running' or holds and node is not null and token is not null),
    add constraint only_a_paused_task_is_due
        check (state = 'up_for_reschedule' or (due_at is not null) = (state = 'up_for_retry')),
    add constraint ended_task_holds_no_slot check (state < 'success' or not holds),
    add constraint deferred_task_has_a_method check (state <> 'deferred' or method is not null);

alter table pool add held bigint not null default 0 constraint pool_counts_holders check (held >= 0), set (fillfactor = 10);
update pool p set held = (select coalesce(sum(pool_slots), 0) from task where holds and pool = p.name);

-- The tasks with no downstream decide a run's state, unless it is cancelled as a whole.
alter table run
    add failed_leaves int not null default 0,
    add cancelled_leaves int not null default 0,
    add cancelled boolean not null default false;
update run r set cancelled = verdict = 'cancelled', (failed_leaves, cancelled_leaves) = (
    select count(*) filter (where t.state in ('failed', 'upstream_failed')), count(*) filter (where t.state = 'cancelled')
    from task t join graph_task g on g.graph = t.graph and g.position = t.id & 1048575
    where t.id between r.id << 20 and (r.id << 20) + 1048575 and g.downstream = '{}')
where verdict <> 'success';
alter table run drop verdict,
    add constraint only_an_ended_run_has_an_end check ((ended_at is not null) = (state >= 'success')),
    add constraint ended_run_has_no_live_task check (ended_at is null or unfinished = 0);

-- A watcher's trigger row names it. The row's id comes from the runs' numbers, so that no task has the same.
alter table watcher
    alter source drop expression,
    add wait bigint not null unique default nextval('run_id_seq') << 20;
update watcher set digest = split_part(digest, '@', 1);
create type driver as enum ('triggerer', 'worker', 'step');
alter table trigger
    -- Whose loop drives it. A step's has no `node`, and has its task's token while that runs.
    add driver driver not null default 'triggerer',
    add problem text,  -- Why the present code cannot load it.
    add watcher int references watcher,
    add label text collate "C" not null default '',  -- Its ids and class in lower case, so that a search needs no join.
    add has_memory boolean not null default true;  -- Else its first claim need not look for any.
-- As near to Python's `casefold` as the server gets. The database's own locale may know only ASCII.
do $$ begin
    execute format($update$
        update trigger w set label = regexp_replace(replace(
            lower(concat_ws(E'\n', r.dag_id || '/' || t.name, r.run_id, w.classpath) collate %s),
            ' / ', '/'), '\u00df', 'ss', 'g')
        from task t, run r where t.id = w.id and r.id = w.id >> 20$update$,
        coalesce(to_regcollation('"und-x-icu"'), to_regcollation('"C.utf8"'), to_regcollation('"default"')));
end $$;
update trigger t set id = w.wait, watcher = w.id from watcher w where t.id = -w.id;
update check_log c set task = w.wait from watcher w where c.task = -w.id;
delete from check_log where task < 0;
alter table trigger
    add constraint wait_is_of_a_task_or_a_watcher check ((pool is null) <> (watcher is null)),
    add constraint watcher_never_ends check (watcher is null or deadline is null and signal is null and not has_on_kill),
    add constraint owned_wait_has_a_token check (node is null or token is not null),
    add constraint deadline_has_an_outcome check (deadline is null or overdue is not null and sweep_at is not null);

-- Each wait is in one of these two. The first has all that `wait_census` needs, and stores equal entries once.
drop index trigger_owned, trigger_unowned;
update trigger set classpath = left(classpath, 250) where length(classpath) > 250;
create index trigger_owned on trigger (node, driver, classpath, pool, created_at) where node is not null or driver = 'step';
create index trigger_unowned on trigger (driver, queue, start_at) where node is null and driver <> 'step';
create index trigger_unloadable on trigger (id) where problem is not null;

-- A worker's loop drives the waits in reschedule mode, so a queue that has any needs one.
create or replace view backlog as
select queue::text, sum(waits)::bigint as waits, sum(queued)::bigint as queued_tasks, sum(running)::bigint as running_tasks
from (
    select queue, count(*) filter (where driver = 'triggerer') as waits, 0 as queued, bool_or(driver = 'worker')::int as running
    from trigger where start_at <= now() group by queue
    union all select queue, 0, 1, 0 from task where state = 'queued'
    union all select queue, 0, 0, 1 from task where holds and state = 'running'
) live
where queue not like 'run:%'
group by queue;

-- The `detail` of a 'cancel' is a remote job's id.
alter table callback
    add constraint callback_kind
        check (kind in ('success', 'failure', 'retry', 'skipped', 'late', 'kill', 'cancel', 'dag_success', 'dag_failure')),
    add constraint claimed_callback_has_a_token check ((node is null) = (token is null));

-- A schedule leaves out the fields that have their defaults, so a new field changes none.
alter table dag alter schedule type jsonb using (jsonb_strip_nulls(schedule::jsonb) || '{"version": 2}')
    - case when schedule::jsonb @> '{"zone": "UTC"}' then 'zone' else '' end
    - case when schedule::jsonb @> '{"catchup": false}' then 'catchup' else '' end;

-- Runners of version 1 do not check the version once they have started. Under the old name they would go on taking steps.
alter table remote_step rename heard_at to heartbeat_at;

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

-- How far a group of readers has got in a partition of a log, such as a Kafka topic's. See routines/positions.sql.
create table log_position (
    id bigint generated always as identity primary key,
    read_to bigint not null,  -- The offset after the last message that was read.
    spent_to bigint not null,  -- The first message before that which was left for other readers, or else `read_to`.
    taken bigint,  -- Set if the last message was taken: to its timestamp, or to 0 if that is not known.
    at timestamptz not null default now(),
    source text collate "C" not null,
    topic text collate "C" not null,
    part int not null,
    constraint position_is_ordered check (0 <= spent_to and spent_to <= read_to)
);
create index log_position_of_part on log_position (source, topic, part, read_to);

-- A message of a queue that a wait has taken. It is known if it comes again, as when its delete has failed.
create table taken_message (fingerprint bigint primary key, at timestamptz not null default now());
create index taken_message_by_age on taken_message (at);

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

-- One row, which keeps the hot searches clear of dead rows; see generations.sql.
create table generation (
    number int not null,
    began_with bigint not null,  -- The latest claim token at the time.
    unowned_from timestamptz not null  -- No unowned wait has an earlier `start_at`.
);
insert into generation values (1, 0, '-infinity');
alter table pool add generation int not null default 1, drop constraint pool_pkey, add primary key (generation, name);
alter table task add generation int not null default 0;  -- While it is queued: the present one, or 0.
create index task_ready on task (generation, (case when holds then '' else pool end), queue, priority desc, woken_at,
    coalesce(turn, id), since) where state = 'queued';

-- With `id`, the newest run of a date is one entry, however many runs share that date.
drop index run_by_date;
create index run_by_date on run (dag_id, logical_date, id);

-- A page of the runs that went wrong, and a claim of callbacks, are each the head of an index.
drop index run_gone_wrong, callback_ready;
create index run_gone_wrong on run (state, id) where state in ('failed', 'cancelled');
create index run_gone_wrong_by_date on run (dag_id, state, logical_date, id) where state in ('failed', 'cancelled');
create index callback_ready on callback (queue, due_at, id) where node is null;

-- While a node's blocking checks begin late: by how many seconds, and what would help.
alter table node add column check_delay int, add column check_advice text;

alter table dag
    add per_event text[],  -- Set if each event gets a run of its own: to the fields that a function of the event gives.
    add retention interval;  -- In place of the service's.

-- Queued runs of one date start in the order in which they were made.
drop index run_live;
create index run_live on run (dag_id, state, by_hand, logical_date, id) where state in ('queued', 'running');

-- A run that a person has deleted. Its stopped tasks may still write their last lines, which pruning then removes.
create table deleted_run (id bigint primary key, at timestamptz not null default now());

-- A task whose wait has a `late_at`, until it has ended. Other waits pay nothing for it. See routines/lateness.sql.
create table lateness (
    task bigint primary key,
    event_token bigint,  -- The task's, when the wait began.
    late_at timestamptz not null,
    look_at timestamptz,  -- When the sweep next asks whether anything can check it.
    since timestamptz,  -- When it was found to be late.
    constraint late_task_needs_no_look check (since is null or look_at is null)
);
create index lateness_to_look_at on lateness (look_at) where look_at is not null;
create index lateness_found on lateness (task) where since is not null;

alter table run add private_zone text;  -- With `private_file`: its DAG's, which may have no row.

-- Fingerprints of the files and objects that tasks have had as events, each with its task's name.
create table taken_item (fingerprint bigint primary key, seen_at timestamptz not null default now());
create index taken_item_by_age on taken_item (seen_at);

-- What an ApprovalSensor asked, and what a person answered. It goes with its run.
create table approval (
    id bigint generated always as identity primary key,
    task bigint not null,
    started timestamptz not null,  -- The task's `first_started`. So a retry keeps the answer, and a clear asks again.
    asked_at timestamptz not null default now(),
    decided_at timestamptz,
    approved boolean,
    name text collate "C" not null,  -- The task's id, or TASK.PART for a part of a combined wait.
    question text,
    decided_by text,
    note text,
    constraint one_approval_for_each_start unique (task, name, started),
    constraint decision_is_whole check (num_nulls(decided_at, approved, decided_by) in (0, 3))
);

-- A task's job on another system. See routines/jobs.sql.
create table remote_job (
    task bigint primary key,
    key text not null default gen_random_uuid(),  -- For `submit`, so that a repeat starts no second job.
    job text  -- Its id, as a stored value. Null until `submit` has returned.
);

-- Steps in pods. See routines/remote_steps.sql.
alter table graph_task
    add executor_config text,  -- JSON.
    add plain_steps text[];  -- The methods of a deferred sensor that run none of its user's code.
alter table remote_step
    alter node drop not null,
    add outlives_node boolean not null default false,
    add left_at timestamptz,
    add constraint left_step check ((node is null) = (left_at is not null));
create index remote_step_left on remote_step (left_at) where node is null;

-- Tells this database's pods from another's.
create table installation (id uuid not null);
insert into installation values (gen_random_uuid());

-- What each scheduler last found in its DAG folder. See `publish_folder`.
create table folder (
    node text collate "C" primary key references node on delete cascade,
    dag_ids text[] not null,
    unknown_files text[] not null,  -- Broken or unread.
    assets text[] not null,  -- With `names`: its watchers.
    names text[] not null
);

-- Who cleared, marked or cancelled tasks of a run. It goes with its run.
create table intervention (
    run bigint not null,
    at timestamptz not null default now(),
    action text not null,
    actor text not null,
    tasks bigint[] not null
);
create index intervention_of_run on intervention (run, at);

-- Sessions of the web UI that were signed out of, until they would have expired.
create table ended_session (id text collate "C" primary key, expires_at timestamptz not null);

alter table run add first_started timestamptz;  -- Set when it starts again after a clear.

-- No plan depends on these values, and sorting them was most of the work of each ANALYZE.
alter table task alter trail set statistics 0, alter kwargs set statistics 0, alter event set statistics 0,
    alter memory set statistics 0, alter result set statistics 0, alter error set statistics 0;
alter table trigger alter about set statistics 0, alter spec set statistics 0, alter label set statistics 0;
