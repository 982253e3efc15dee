-- What a person does to tasks, runs and pools.

-- Stops whatever these tasks are doing on any node.
create or replace function interrupt(ids bigint[], reason text) returns void language plpgsql as $$
begin
    insert into notice select node, 'revoke', token from task where id = any(ids) and state = 'running';
    perform queue_callbacks(array(
        select id from task where id = any(ids) and state in ('running', 'up_for_reschedule') and method is null), 'kill', reason);
    perform kill_waits(ids, reason);
    perform hint('tasks');
end $$;

-- Lets a run go on after a change. One that waits its turn runs nothing, and starts only if its DAG has room.
create or replace function judge_run(run_key bigint) returns void language plpgsql as $$
declare r run;
begin
    select * into r from run where id = run_key;
    if r.state = 'running' then
        perform finish(judge(array(select id from task where id between first_task(run_key) and last_task(run_key))));
    elsif r.state = 'queued' then
        update task set state = 'pending', trail = trail[:cardinality(trail) - 1]
        where id = any(array(select id from task where id between first_task(run_key) and last_task(run_key)))
            and state = 'queued';
        perform admit_runs(r.dag_id);
    end if;
end $$;

-- Cancels those of the tasks that have not ended, and returns how many.
create or replace function cancel_tasks(ids bigint[]) returns int language plpgsql as $$
begin
    perform lock_state();
    ids := array(select id from task where id = any(ids) and not has_ended(state));
    perform interrupt(ids, 'cancelled');
    perform finish((select array_agg(outcome(id, 'cancelled')) from unnest(ids) id));
    perform judge_run(id) from run where id = any(array(select run_of(task) from unnest(ids) task)) and state = 'queued';
    return cardinality(ids);
end $$;

create or replace function cancel_run(run_key bigint) returns int language plpgsql as $$
begin
    perform lock_state();
    update run set verdict = 'cancelled' where id = run_key and ended_at is null;
    return cancel_tasks(array(select id from task where id between first_task(run_key) and last_task(run_key)));
end $$;

-- Makes tasks of one run pending again, with those below them: all if `with_downstream`, else those that ended only
-- because of an upstream task. Returns the ids.
create or replace function reopen(run_key bigint, ids bigint[], with_downstream boolean, reason text)
returns bigint[] language plpgsql as $$
begin
    with recursive below(id, graph) as (
        select id, graph from task where id = any(ids)
        union
        select t.id, t.graph from below b join graph_task g on g.graph = b.graph and g.position = position_of(b.id),
        unnest(g.downstream) d join task t on t.id = first_task(run_key) + d
        where with_downstream or t.state in ('upstream_failed', 'skipped', 'cancelled') and t.first_started is null
    )
    select array_agg(id) into ids from below;
    perform interrupt(ids, reason);
    insert into attempt (task, try_number, error)
    select id, try_number, error from task where id = any(ids) and error is not null and try_number > 0
    on conflict (task, try_number) do update set error = excluded.error;
    delete from xcom where task = any(ids);
    delete from check_log where task = any(ids);
    update task set state = 'pending', since = now(), trail = stamp(trail, 'pending'), tries_before = try_number,
        token = null, due_at = null, first_started = null, try_started = null, missing_since = null, crashes = 0,
        holds = false, woken = false, method = null, kwargs = null, event = null, memory = null, result = null,
        error = null, up_success = 0, up_failed = 0, up_skipped = 0
    where id = any(ids);
    update task t set up_success = ok, up_skipped = skipped, up_failed = ended - ok - skipped from (
        select first_task(run_key) + d as id, count(*) filter (where u.state = 'success') as ok,
            count(*) filter (where u.state = 'skipped') as skipped, count(*) filter (where has_ended(u.state)) as ended
        from task u join graph_task g on g.graph = u.graph and g.position = position_of(u.id), unnest(g.downstream) d
        where u.id between first_task(run_key) and last_task(run_key) group by 1) tally
    where t.id = tally.id and t.state = 'pending';
    -- A run that had ended queues again, so that it cannot get past a pause or `max_active_runs`.
    update run r set ended_at = null,
        state = case when r.state = 'running' or r.private_file is not null then 'running' else 'queued' end::run_state,
        (unfinished, verdict) = (
            select count(*) filter (where not has_ended(t.state)), coalesce(max(case when g.downstream = '{}' then
                case when t.state in ('failed', 'upstream_failed') then 'failed'::run_state
                     when t.state = 'cancelled' then 'cancelled' end end), 'success')
            from task t join graph_task g on g.graph = t.graph and g.position = position_of(t.id)
            where t.id between first_task(run_key) and last_task(run_key))
    where r.id = run_key;
    return ids;
end $$;

-- Runs tasks again, with a new deadline and all their retries. Returns the ids of all that were reset.
create or replace function clear_tasks(ids bigint[], with_downstream boolean) returns bigint[] language plpgsql as $$
declare batch record; cleared bigint[] := '{}';
begin
    perform lock_state();
    for batch in select run_of(id) as run, array_agg(id) as ids from task where id = any(ids) group by 1 loop
        cleared := cleared || reopen(batch.run, batch.ids, with_downstream, 'cleared');
        perform judge_run(batch.run);
    end loop;
    return cleared;
end $$;

-- Ends tasks in the given state, whatever state they are in, and lets their downstream tasks follow from that.
create or replace function mark_tasks(ids bigint[], new_state task_state) returns int language plpgsql as $$
declare batch record; marked int := 0;
begin
    perform lock_state();
    for batch in
        select run_of(id) as run, array_agg(id) as ids from task where id = any(ids) and state <> new_state group by 1
    loop
        perform reopen(batch.run, batch.ids, false, 'marked');
        perform finish(array_agg(outcome(id, new_state::text, case when new_state = 'failed' then 'marked failed' end)))
        from unnest(batch.ids) id;
        perform judge_run(batch.run);
        marked := marked + cardinality(batch.ids);
    end loop;
    return marked;
end $$;

-- Asks the nodes that hold these tasks' waits to check now ('poke'), or to write their `check_log` ('report').
-- Returns the tasks that it applied to.
create or replace function nudge(ids bigint[], what text) returns bigint[] language plpgsql as $$
declare reached bigint[]; live text[] := live_node_ids();
begin
    with held as (
        select id, node, token from trigger where id = any(ids) and node = any(live)
        union all select t.id, t.node, t.token from task t join wait using (id)
        where t.id = any(ids) and mode = 'poke' and t.node = any(live)
    ), told as (insert into notice select node, what, token from held)
    select coalesce(array_agg(id), '{}') into reached from held;
    if reached <> '{}' then perform hint('notices'); end if;
    if what = 'poke' then
        perform lock_state();
        with hurried as (update task set due_at = now() where id = any(ids) and due_at is not null returning id)
        select reached || array_agg(id) into reached from hurried;
        perform hint('due');
    end if;
    return reached;
end $$;

-- Returns how many tasks it applied to. With `only_waits`, those that have stopped waiting are left alone: a list on
-- someone's screen is always a little old.
create or replace function act(action text, ids bigint[], with_downstream boolean, only_waits boolean)
returns int language plpgsql as $$
begin
    perform lock_state();
    if only_waits then ids := array(select id from wait where id = any(ids)); end if;
    case action
    when 'poke' then return cardinality(nudge(ids, 'poke'));
    when 'clear' then return cardinality(clear_tasks(ids, with_downstream));
    when 'cancel' then return cancel_tasks(ids);
    else return mark_tasks(ids, action::task_state);
    end case;
end $$;

create or replace function set_pool(pool_name text, size int, counts_deferred boolean) returns void language plpgsql as $$
begin
    perform lock_state();
    insert into pool values (pool_name, size, counts_deferred)
    on conflict (name) do update set slots = size, include_deferred = counts_deferred;
    update task set holds = counts_deferred
    where holds <> counts_deferred and pool = pool_name and state <> 'running' and first_started is not null
        and id = any(array(
            select id from trigger union all select id from task where due_at is not null
            union all select id from task where state = 'queued'));
    perform hint('tasks');
end $$;

-- Returns whether there is such a DAG.
create or replace function set_paused(dag_name text, pause boolean) returns boolean language plpgsql as $$
begin
    perform lock_state();
    update dag set paused = pause where dag_id = dag_name;
    if not found then return false; end if;
    perform admit_runs(dag_name), hint('schedule');
    return true;
end $$;
