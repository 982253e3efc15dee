-- What a person does to tasks, runs and pools. The tasks are chosen first, and then changed in chunks: see postponed.sql.

-- Stops whatever these tasks are doing on any node.
create or replace function interrupt(ids bigint[], reason text) returns void language plpgsql as $$
begin
    insert into notice select node, 'revoke', token from task where id = any(ids) and state = 'running' and not is_left(token);
    perform kill_waits(ids, reason);
end $$;

-- Makes tasks pending again, as if they had never run. One that is `cleared` takes no signal from before.
create or replace function reopen(ids bigint[], cleared boolean) returns void language plpgsql as $$
begin
    insert into attempt (task, try_number, error)
    select id, try_number, error from task where id = any(ids) and error is not null and try_number > 0
    on conflict (task, try_number) do update set error = excluded.error;
    delete from xcom where task = any(ids);
    delete from check_log where task = any(ids);
    delete from lateness where task = any(ids);
    perform count_downstream(array(select id from task where id = any(ids) and has_ended(state)), -1, 4 * chunk());
    -- A run that had ended queues again, so that it cannot get past a pause or `max_active_runs`.
    update run r set ended_at = null, cancelled = false, unfinished = unfinished + n.ended,
        failed_leaves = failed_leaves - n.failed, cancelled_leaves = cancelled_leaves - n.cancelled,
        state = case when r.state = 'running' or r.private_file is not null then 'running' else 'queued' end::run_state
    from (
        select run_of(t.id) as run, count(*) filter (where has_ended(t.state)) as ended,
            count(*) filter (where t.is_leaf and t.state in ('failed', 'upstream_failed')) as failed,
            count(*) filter (where t.is_leaf and t.state = 'cancelled') as cancelled
        from task t where t.id = any(ids) group by 1) n
    where r.id = n.run;
    update task set state = 'pending', since = now(), trail = stamp(trail, 'pending'), tries_before = try_number,
        cleared_at = case when cleared then now() else cleared_at end,
        token = null, turn = null, due_at = null, first_started = null, try_started = null, missing_since = null, crashes = 0,
        woken_at = null, method = null, kwargs = null, sensor = null, event = null, memory = null, result = null, error = null
    where id = any(ids);
    perform update_holds(ids), cancel_jobs(ids, false);
end $$;

-- One chunk of an action. Tasks that have ended are ended again only after they were reopened.
create or replace function carry_out(ids bigint[], new_state task_state, reason text) returns void language plpgsql as $$
begin
    perform interrupt(ids, reason);
    if new_state = 'pending' then
        perform reopen(ids, reason = 'cleared');
    else
        perform finish(array_agg(outcome(id, new_state::text,
            case when new_state = 'failed' then coalesce(nullif(reason, 'marked'), 'marked failed') end)))
        from task where id = any(ids) and not has_ended(state);
    end if;
end $$;

-- These tasks and those below them: all if `with_downstream`, else those that ended only because of an upstream task.
create or replace function with_those_below(ids bigint[], with_downstream boolean) returns bigint[] language plpgsql stable as $$
begin
    return array(
        with recursive below(id, graph) as (
            select id, graph from task where id = any(ids)
            union
            select t.id, t.graph from below b join graph_task g on g.graph = b.graph and g.position = position_of(b.id)
            cross join unnest(g.downstream) d join task t on t.id = first_task(run_of(b.id)) + d
            where with_downstream or t.state in ('upstream_failed', 'skipped', 'cancelled') and t.first_started is null
        )
        select id from below order by id);
end $$;

-- Asks the nodes that hold these tasks' waits to check now ('poke'), or to write their `check_log` ('report').
-- Returns the tasks that it applied to.
create or replace function nudge(ids bigint[], what text) returns bigint[] language plpgsql as $$
declare reached bigint[]; live text[] := live_node_ids();
begin
    with held as (
        select w.id, w.node, t.token from wait w join trigger t using (id) where w.id = any(ids) and w.node = any(live)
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

-- Pokes, clears or cancels tasks, or marks them with a state. Gives how many it applies to, and the runs to `advance`
-- if it is not done yet. With `only_waits`, those that have stopped waiting are left alone: a list on someone's screen
-- is always a little old.
create or replace function act(
    action text, ids bigint[], with_downstream boolean, only_waits boolean, whole_run boolean default false,
    actor text default null, out tasks int, out unfinished bigint[]
) language plpgsql as $$
declare
    run_keys bigint[] := array(select distinct run_of(id) from unnest(ids) id);
    reason text := case action when 'clear' then 'cleared' when 'cancel' then 'cancelled' else 'marked' end;
    chosen bigint[];
    reopened bigint[];
begin
    perform from run where id = any(run_keys) for key share;  -- Pruning passes them over.
    -- Choosing and listing many takes long, so it is done without the state lock. A few are chosen again under it.
    for turn in 1..2 loop
        chosen := array(
            select id from task t where id = any(ids) and (not only_waits or exists (select from wait where id = t.id))
                and case action when 'cancel' then not has_ended(state) else state::text <> action end
            order by id);
        if action not in ('poke', 'cancel') then reopened := with_those_below(chosen, with_downstream); end if;
        exit when greatest(cardinality(ids), cardinality(reopened)) > 2 * chunk();
        perform lock_state();
    end loop;
    if action = 'poke' then
        tasks := cardinality(nudge(chosen, 'poke'));
        return;
    end if;
    tasks := cardinality(case action when 'clear' then reopened else chosen end);
    insert into intervention (run, action, actor, tasks)
    select run_of(id), action, actor, array_agg(id) from unnest(case action when 'clear' then reopened else chosen end) id
    where actor is not null group by 1;
    perform postpone('action', run_keys, reopened, 'pending', reason), postpone('count', run_keys, reopened);
    if action <> 'clear' then
        perform postpone('action', run_keys, chosen, case action when 'cancel' then reason else action end::task_state, reason);
    end if;
    perform postpone('admit', run_keys, reopened[:1]), lock_state();
    if whole_run then update run set cancelled = true where id = any(run_keys) and ended_at is null; end if;
    if advance(run_keys) then unfinished := run_keys; end if;
end $$;

create or replace function cancel_runs(run_keys bigint[], actor text default null, out tasks int, out unfinished bigint[])
language plpgsql as $$
begin
    select * into tasks, unfinished from act('cancel', array(
        select t.id from run r join task t on t.id between first_task(r.id) and last_task(r.id)
        where r.id = any(run_keys) and r.ended_at is null), false, false, true, actor);
end $$;

-- The tasks of these runs that a clear applies to: the chosen ones, and those below that go with them.
create or replace function tasks_to_clear(run_keys bigint[], names text[], states task_state[], with_downstream boolean)
returns table (run bigint, id bigint, name text) language plpgsql stable as $$
#variable_conflict use_column
begin
    return query select run_of(id), id, name::text from task where id = any(with_those_below(array(
        select t.id from unnest(run_keys) r join task t on t.id between first_task(r) and last_task(r)
        where (names is null or t.name = any(names)) and (states is null or t.state = any(states))), with_downstream))
    order by id;
end $$;

-- With `counts_deferred` null, a pool keeps what it had.
create or replace function set_pool(pool_name text, size int, counts_deferred boolean) returns void language plpgsql as $$
begin
    perform lock_state();
    insert into pool as old (generation, name, slots, include_deferred)
    select number, pool_name, size, counts_deferred is true from generation
    on conflict (generation, name) do update set slots = size, include_deferred = coalesce(counts_deferred, old.include_deferred);
    perform hint('tasks');
end $$;

-- After `set_pool` has committed: its paused tasks take their slots, or give them up. Gives the runs to `advance`.
create or replace function apply_pool(pool_name text) returns bigint[] language plpgsql as $$
declare ids bigint[]; run_keys bigint[];
begin
    select array_agg(t.id), array_agg(distinct run_of(t.id)) into ids, run_keys
    from run r join task t on t.id between first_task(r.id) and last_task(r.id)
    where r.state = 'running' and t.pool = pool_name and t.state not in ('pending', 'running') and not has_ended(t.state)
        and t.holds <> (t.first_started is not null and (select include_deferred from present_pool where name = pool_name));
    perform postpone('hold', run_keys[:1], ids);
    return run_keys[:1];
end $$;

-- Returns whether there is such a DAG.
create or replace function set_paused(dag_name text, pause boolean) returns boolean language plpgsql as $$
begin
    perform lock_dag(dag_name), lock_state();
    update dag set paused = pause where dag_id = dag_name;
    if not found then return false; end if;
    perform admit_runs(dag_name), hint('schedule');
    return true;
end $$;
