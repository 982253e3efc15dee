-- The task state machine. Every caller holds the state lock, and has checked its claims unless it says so.
--
--   pending ─► queued ─► running ─► success, failed, skipped
--                ▲          ├─► deferred ──────────┐    (a wait may also end its task, or have it retried, directly)
--                │          ├─► up_for_reschedule ─┤
--                │          └─► up_for_retry ──────┤
--                └─────────────────────────────────┘

-- One lock orders all changes of state, so none can deadlock or miss another's. Batches grow while it is held.
create or replace function lock_state() returns void language sql return pg_advisory_xact_lock(8793, 1);

-- Taken before the state lock by whoever makes a DAG's runs or changes the DAG, so that tasks are inserted without that.
create or replace function lock_dag(dag_name text) returns void language sql return pg_advisory_xact_lock(8795, hashtext(dag_name));

create or replace function hint(what text) returns void language sql return pg_notify('triggerer', what);

create or replace view present_pool as
select name, slots - held as free, include_deferred from pool where generation = (select number from generation);

create or replace function count_slots(shares share[], sign int) returns void language plpgsql as $$
declare one share;
begin
    foreach one in array shares loop
        update pool set held = held + sign * one.slots where generation = (select number from generation) and name = one.pool;
    end loop;
end $$;

-- Gives paused tasks their slots, or takes them away, as their pools have it. Whoever changes `holds` changes `held`.
-- A pending one has none, even if it has started: the task that it waits for may need them.
create or replace function update_holds(ids bigint[]) returns void language plpgsql as $$
begin
    with changed as (
        update task set holds = not holds
        where id = any(ids) and state <> 'running' and not has_ended(state)
            and holds <> (state <> 'pending' and first_started is not null
                and pool in (select name from present_pool where include_deferred))
        returning pool, case when holds then pool_slots else -pool_slots end as slots
    )
    update pool p set held = held + c.slots from (select pool, sum(slots) as slots from changed group by pool) c
    where p.generation = (select number from generation) and p.name = c.pool;
end $$;

create or replace function queue_callbacks(ids bigint[], what text, reason text default null) returns void language plpgsql as $$
begin
    insert into callback (task, kind, try_number, task_state, detail, queue)
    select t.id, what, t.try_number, t.state, coalesce(reason, t.error), t.queue
    from task t join graph_task g on g.graph = t.graph and g.position = position_of(t.id)
    where t.id = any(ids) and what = any(g.callbacks);
    if found then perform hint('callbacks'); end if;
end $$;

-- Applies the trigger rules to pending tasks. Queues those that may run, and returns the ends of those that never will.
create or replace function judge(ids bigint[]) returns outcome[] language plpgsql as $$
declare ends outcome[]; changing bigint[] := array(select unnest(runs) from postponed where kind <= 'action');
begin
    if changing <> '{}' then
        perform postpone('count', array_agg(distinct run_of(id)), array_agg(id))
        from task where id = any(ids) and state = 'pending' and run_of(id) = any(changing);
    end if;
    with judged as materialized (
        select t.id, rule_verdict(g.trigger_rule, g.upstreams, t.up_success, t.up_failed, t.up_skipped) as verdict
        from task t join graph_task g on g.graph = t.graph and g.position = position_of(t.id)
        where t.id = any(ids) and t.state = 'pending' and run_of(t.id) <> all(changing)
    ), queued as (
        update task t set state = 'queued', since = now(), trail = stamp(trail, 'queued'), rejudge = false,
            generation = (select number from generation)
        from judged j where t.id = j.id and j.verdict = 'ready' and (select state from run where id = run_of(j.id)) = 'running'
    )
    select array_agg(outcome(id, verdict)) into ends from judged where verdict <> 'ready';
    if ends is not null then perform drop_waits(ends); end if;  -- One that went back to wait may have a step's.
    return ends;
end $$;

-- Adds an upstream task that `ended` so to these tasks' counters, or with a `sign` of -1 takes it away. Ids may repeat.
create or replace function tally(ids bigint[], ended task_state, sign int) returns void language plpgsql as $$
begin
    update task t set up_success = up_success + n * (ended = 'success')::int, up_skipped = up_skipped + n * (ended = 'skipped')::int,
        up_failed = up_failed + n * (ended not in ('success', 'skipped'))::int, rejudge = rejudge or sign < 0
    from (select id, count(*) * sign as n from unnest(ids) id where ended is not null group by id) c where t.id = c.id;
end $$;

-- Counts ended tasks in those below them, and returns those. More than `most` are postponed.
create or replace function count_downstream(ids bigint[], sign int, most int) returns bigint[] language plpgsql as $$
declare links record; told bigint[];
begin
    for links in
        select t.state, array_agg(first_task(run_of(t.id)) + d) as ids
        from task t join graph_task g on g.graph = t.graph and g.position = position_of(t.id), unnest(g.downstream) d
        where t.id = any(ids) group by t.state
    loop
        if cardinality(links.ids) > most then
            perform postpone(case sign when 1 then 'count' else 'uncount' end::postponed_kind,
                array(select distinct run_of(id) from unnest(ids) id), links.ids, links.state);
        else
            perform tally(links.ids, links.state, sign);
            told := told || links.ids;
        end if;
    end loop;
    return told;
end $$;

-- Ends tasks, and all that follows from it: downstream tasks, callbacks, asset events and the end of the run.
-- Ends `of_steps` come straight from a worker, and count only if it still has their claims. Their slots are returned
-- and not freed: the worker's next claim mostly takes as many, and then no pool is written.
create or replace function finish(ends outcome[], of_steps boolean default false) returns share[] language plpgsql as $$
declare
    freed share[];
    kept share[];
    upstream bigint[];
    with_effects bigint[];
    told bigint[];
    ended_runs bigint[];
    dag_ids text[];
    watched boolean;
    budget int := 4 * chunk() + cardinality(ends);
begin
    while ends is not null loop
        with done as (
            update task t set state = o.kind::task_state, result = o.value, error = o.error,
                event_token = case when o.kind = 'success' and o.token <> t.token then o.token else t.event_token end,
                since = now(), trail = stamp(t.trail, o.kind::task_state), holds = false, woken_at = null, turn = null, due_at = null,
                method = null, kwargs = null, sensor = null, event = null, memory = null,
                -- One that had gone back to wait for an upstream task is reset with it, as if it had never started.
                first_started = case when t.state <> 'pending' then t.first_started end
            from unnest(ends) o where t.id = o.id and (not of_steps or t.state = 'running' and t.token = o.token)
            returning t.id, t.state, t.is_leaf as leaf, t.has_effects,
                t.pool, t.pool_slots, of_steps or (select holds from task where id = o.id) as holds  -- As it was.
        ), per_run as (
            -- As in Airflow, the tasks with no downstream decide a run's state.
            select run_of(id) as run, count(*) as ended, count(*) filter (where leaf and state = 'cancelled') as cancelled,
                count(*) filter (where leaf and state in ('failed', 'upstream_failed')) as failed
            from done group by 1
        ), counted as (
            update run r set unfinished = unfinished - p.ended, ended_at = case when unfinished = p.ended then now() end,
                failed_leaves = failed_leaves + p.failed, cancelled_leaves = cancelled_leaves + p.cancelled,
                state = case when unfinished > p.ended then r.state
                             when r.cancelled or cancelled_leaves + p.cancelled > 0 then 'cancelled'
                             when failed_leaves + p.failed > 0 then 'failed' else 'success' end
            from per_run p where r.id = p.run
            returning r.id, r.dag_id, r.unfinished = 0 as ended
        )
        select array_agg(id) filter (where not leaf), array_agg(id) filter (where has_effects),
            (select array_agg(id) from counted where ended), array(select dag_id from counted), exists (select from watched_dag),
            array(select row(pool, sum(pool_slots))::share from done where holds group by pool)
        into upstream, with_effects, ended_runs, dag_ids, watched, freed from done;

        if of_steps then kept := freed; elsif freed <> '{}' then perform count_slots(freed, -1); end if;
        if with_effects is not null then perform after_tasks_end(with_effects); end if;
        if ended_runs is not null then perform after_runs_end(ended_runs, dag_ids); end if;
        if watched then perform hint('topic:dag:' || dag_id) from watched_dag where dag_id = any(dag_ids); end if;
        exit when upstream is null;
        told := count_downstream(upstream, 1, budget);
        exit when told is null;
        budget := budget - cardinality(told) - 20;  -- A round costs as much as that many tasks.
        ends := judge(told);
        of_steps := false;
    end loop;
    return kept;
end $$;

create or replace function after_tasks_end(ids bigint[]) returns void language plpgsql as $$
begin
    perform queue_callbacks(array_agg(id), case state when 'failed' then 'failure' else state::text end)
    from task where id = any(ids) group by state;
    perform cancel_jobs(ids, false);
    insert into asset_event (asset, payload)
    select asset, coalesce(t.result, 'null')
    from task t join graph_task g on g.graph = t.graph and g.position = position_of(t.id), unnest(g.outlets) asset
    where t.id = any(ids) and t.state = 'success';
    if found then perform hint('schedule'); end if;
end $$;

-- A try ended badly: the task is retried if it has tries and time left. A lost try keeps its event, to repeat the step.
-- So does any with an acknowledged one, which it could not get again. One that has got past that goes back to it.
create or replace function retry_or_fail(outcomes outcome[]) returns void language plpgsql as $$
declare retried bigint[]; spent outcome[];
begin
    perform drop_waits(outcomes), cancel_jobs(array(select id from unnest(outcomes) where kind = 'error'), true);
    perform note_late_at(array_agg(id), array_agg(token), array_agg(value::float8)) from unnest(outcomes)
    where kind = 'error' and value is not null having count(*) > 0;
    with judged as materialized (
        select o.id, failed, restart, replay, o.error, o.memory, t.try_number,
            t.try_number - t.tries_before <= g.retries and coalesce(deadline > now(), true) as again,
            least(deadline, (select at from to_timestamp(o.due) at where at > now()), now() + make_interval(secs => retry_pause(
                g.retry_delay, g.retry_factor, g.max_retry_delay, t.try_number - t.tries_before))) as due_at,
            -- A combined sensor's parts that have passed are not checked again, so what they pushed must stay.
            t.timeout is not null and coalesce(o.memory, t.memory, '{}')::jsonb ? 'parts' as has_parts
        from unnest(outcomes) o join task t on t.id = o.id
        join graph_task g on g.graph = t.graph and g.position = position_of(t.id),
        lateral (select o.kind = 'error' and (t.acked and t.event is not null) is not true as failed) f,
        lateral (select failed or awaits_event(t) as restart) r,
        lateral (select case when restart then coalesce(o.memory, t.memory)::jsonb -> 'replay' end as replay) p,
        lateral (select case when restart or t.method is null then sensor_deadline(t.first_started, t.timeout) end as deadline) d
    ), waiting as (
        update task t set state = 'up_for_retry', since = now(), trail = stamp(trail, 'up_for_retry'), due_at = j.due_at,
            error = j.error, woken_at = null, try_started = null, crashes = 0,
            missing_since = null, memory = coalesce(j.memory, t.memory),
            method = case when restart then replay ->> 'method' else t.method end,
            kwargs = case when restart then replay ->> 'kwargs' else t.kwargs end,
            event = case when restart then replay ->> 'event' else t.event end,
            sensor = case when not restart then t.sensor end, waits = coalesce((replay ->> 'waits')::int, t.waits),
            acked = t.acked or replay is not null, starts_over = j.failed or t.starts_over or replay is not null
        from judged j where t.id = j.id and j.again
    ), recorded as (
        insert into attempt (task, try_number, error) select id, try_number, error from judged where again
        on conflict (task, try_number) do update set error = excluded.error
    ), forgotten as (
        delete from xcom x using judged j
        where x.task = j.id and j.again and j.restart and not j.has_parts and j.replay ->> 'method' is null
    )
    select array_agg(id) filter (where again), array_agg(outcome(id, 'failed', error)) filter (where not again)
    into retried, spent from judged;
    if retried is not null then
        perform update_holds(retried), queue_callbacks(retried, 'retry'), hint('due');
    end if;
    perform finish(spent);
end $$;

-- Tasks go back to wait for a worker, in the same try: until `due`, or at once if that is null.
create or replace function put_back(outcomes outcome[]) returns void language plpgsql as $$
declare ids bigint[] := array(select id from unnest(outcomes));
begin
    update task t set (state, trail) = (
            select next, stamp(t.trail, next)
            from (select case when o.due is null then 'queued' else 'up_for_reschedule' end::task_state as next) n),
        since = now(), due_at = to_timestamp(o.due), memory = coalesce(o.memory, t.memory),
        error = o.error, crashes = t.crashes + (o.kind = 'crashed')::int, generation = (select number from generation),
        refused_at = case when o.kind = 'missing' then now() end,
        missing_since = case when o.kind = 'missing' then missing_from(t.missing_since, t.refused_at, o.value::float8) end
    from unnest(outcomes) o where t.id = o.id;
    -- The next step takes the wait over, unless it was within the code of this one.
    delete from trigger where id = any(array(select id from task t where id = any(ids) and not awaits_event(t)));
    update trigger set token = null where id = any(ids);
    perform update_holds(ids), hint('due');
end $$;

-- For a look at the first few. Its order keeps the planner on the queue's index.
create or replace view queued_task as
select id, queue, pool, pool_slots, holds, rejudge, missing_since from task
where state = 'queued' and generation = any(array[0, (select number from generation)]) order by generation;

-- Gives tasks their events, and queues them ahead of new ones. One whose own step drove its wait goes on running.
-- They share one `turn`. The index stores equal keys once, so a claim in a burst has a tenth of the dead pages to step over.
create or replace function wake(events outcome[]) returns void language plpgsql as $$
begin
    update task t set event = o.value, acked = o.acked, event_token = o.token, memory = coalesce(o.memory, t.memory),
        woken_at = now(), turn = 0, generation = (select number from generation),
        state = case state when 'running' then state else 'queued' end,
        since = case state when 'running' then since else now() end,
        trail = case state when 'running' then trail else stamp(trail, 'queued') end
    from unnest(events) o where t.id = o.id;
end $$;

-- The same for a worker that has a slot for each. Those that `claim` would surely give it skip the queue, and are returned.
create or replace function wake_and_claim(events outcome[], me node) returns bigint[] language plpgsql as $$
declare ids bigint[];
begin
    with started as (
        update task t set event = o.value, acked = o.acked, event_token = o.token, memory = coalesce(o.memory, t.memory),
            woken_at = now(), state = 'running', since = now(), trail = stamp(trail, 'running'), node = me.id, holds = true,
            token = nextval('claim_token')
        from unnest(events) o
        where t.id = o.id and t.queue = any(me.queues) and not t.holds and not t.rejudge
            and (select id from queued_task limit 1) is null
            and t.pool_slots::bigint * cardinality(events) <= (select free from present_pool where name = t.pool)
        returning t.id, t.pool, t.pool_slots
    ), taken as (
        update pool p set held = held + s.slots from (select pool, sum(pool_slots) as slots from started group by pool) s
        where p.generation = (select number from generation) and p.name = s.pool
    )
    select array(select id from started) into ids;
    if cardinality(ids) < cardinality(events) then perform wake(array(select o from unnest(events) o where o.id <> all(ids))); end if;
    return ids;
end $$;

-- Carries out outcomes of one kind:
--   event                     the trigger fired
--   success, skipped, failed  the task ends so
--   error                     the try raised; `value` is the `late_at` of a sensor that could not begin its wait
--   rescheduled, returned     the task waits until `due`, or was never started
--   missing                   the node cannot load its code; `value` is for how long that may go on
--   lost, crashed             its node, or only its process, died
create or replace function settle(what text, outcomes outcome[]) returns void language plpgsql as $$
declare free outcome[]; costly outcome[];
begin
    case
    when what = 'event' then
        perform wake(outcomes);
    when what = 'success' then
        perform finish(outcomes);
    when what in ('skipped', 'failed') then
        perform drop_waits(outcomes), finish(outcomes);
    when what = 'error' then
        perform retry_or_fail(outcomes);
    when what in ('rescheduled', 'returned') then
        perform put_back(outcomes);
    when what = 'missing' then
        select array_agg(o) filter (where hope), array_agg(outcome(o.id, 'failed', o.error)) filter (where not hope)
        into free, costly
        from unnest(outcomes) o join task t on t.id = o.id,
        lateral (select missing_from(t.missing_since, t.refused_at, o.value::float8) + make_interval(secs => o.value::float8) > now()
            and (t.event is not null or coalesce(sensor_deadline(t.first_started, t.timeout) > now(), true)) as hope) h;
        perform put_back(free), drop_waits(costly), finish(costly);
    when what in ('lost', 'crashed') then
        -- Checks are simply made again, unless they keep killing their own process.
        select array_agg(o) filter (where repeatable), array_agg(o) filter (where not repeatable) into free, costly
        from unnest(outcomes) o join task t on t.id = o.id
        join graph_task g on g.graph = t.graph and g.position = position_of(t.id),
        lateral (select (what = 'lost' or t.crashes < 3)
            and case when t.method is null then g.repeatable_start else awaits_event(t) or g.repeatable_resume end as repeatable) r;
        perform put_back(free), retry_or_fail(costly);
    end case;
end $$;
