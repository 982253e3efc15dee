-- Trigger rows: one for each wait in any mode. A deferral makes it, a loop claims it, and the first outcome deletes it.

-- Claims the waits in these rows: for a node under new tokens, or for a step under its task's. It takes the rows'
-- addresses and returns what it wrote, since looking each up by id, twice, was a quarter of an adoption.
create or replace function claim_waits(places tid[], node_id text, step_token bigint) returns setof adopted language plpgsql as $$
begin
    return query
    update trigger w set node = node_id, token = coalesce(step_token, nextval('claim_token')), claims = claims + 1
    where ctid = any(places)
    returning id, token, classpath, spec, claims > 1, watcher,
        case when watcher is not null then (select memory from watcher where id = w.watcher)
             when claims > 1 or has_memory then (select memory from task where id = w.id) end,
        case when claims > 1 then (select report from check_log where task = w.id) end,
        driver = 'triggerer', problem is not null;
end $$;

-- Whether `claim` is that of a task's running step, of the step that deferred it, or of its trigger's node.
create or replace function holds_claim(t task, claim bigint) returns boolean language sql stable as $$
    select t.state in ('running', 'deferred', 'up_for_reschedule')
        and (t.token = claim or claim is not distinct from (select token from triggerer.trigger where id = t.id))
$$;

-- The row is locked first. An update that waited for it would still see the trigger of a wait that has just ended.
create or replace function keep_parts(task_id bigint, claim bigint, found_so_far text, taken text)
returns boolean language plpgsql as $$
begin
    perform from task where id = task_id for no key update;
    update task t set memory = found_so_far where id = task_id and holds_claim(t, claim);
    return case when found then keep_taken(taken::jsonb) else false end;
end $$;

create or replace function defer_tasks(deferrals deferral[]) returns void language plpgsql as $$
declare may_be_late boolean;
begin
    with deferred as (
        update task t set state = next, since = case next when 'running' then since else now() end, woken_at = null,
            trail = case next when 'running' then trail else stamp(trail, next) end,
            holds = next = 'running' or t.pool = any(array(select name from present_pool where include_deferred)),
            error = null, missing_since = null, starts_over = false,
            memory = coalesce(d.memory, t.memory), method = coalesce(d.method, t.method),
            -- A wait within the step's code leaves all that a retry would repeat the step with.
            kwargs = case when d.method is null then t.kwargs else d.kwargs end,
            sensor = case when d.method is null then t.sensor else d.sensor end,
            event = case when d.method is null then t.event end,
            waits = case when d.method is null then t.waits else d.number end
        from unnest(deferrals) d, lateral (
            select case d.driver when 'triggerer' then 'deferred' when 'worker' then 'up_for_reschedule' else 'running' end
                ::task_state as next) n
        where t.id = d.id and t.token = d.token and t.state = 'running'
        returning d.*, t.queue, t.pool, t.pool_slots, t.holds, t.memory is not null as has_memory
    ), freed as (
        update pool p set held = held - f.slots
        from (select pool, sum(pool_slots) as slots from deferred where not holds group by pool) f
        where p.generation = (select number from generation) and p.name = f.pool
    ), inserted as (
        insert into trigger (id, driver, queue, pool, classpath, about, spec, has_on_kill, overdue, limit_name, start_at, deadline,
            sweep_at, finishes, signal, has_memory, label)
        select id, driver, queue, pool, classpath, about, spec, has_on_kill, overdue, limit_name,
            greatest(to_timestamp(start_at), now(), (select unowned_from from generation)),
            to_timestamp(deadline), to_timestamp(deadline + grace), finishes, sha256(convert_to(signal, 'UTF8')), has_memory, label
        from deferred
    )
    select count(late_at) > 0, case when bool_or(driver <> 'step') then hint('waits') end into may_be_late from deferred;
    if may_be_late then perform note_late_at(array_agg(id), array_agg(token), array_agg(late_at)) from unnest(deferrals); end if;
end $$;

-- A step claims its task's wait: a new one, or the one that an earlier step handed back. No row means that it is too late.
create or replace function hold_wait(task_id bigint, claim bigint, new deferral) returns setof adopted language plpgsql as $$
declare place tid;
begin
    perform lock_state();
    if not exists (select from task where id = task_id and token = claim and state = 'running') then return; end if;
    if new.id is not null then perform defer_tasks(array[new]); end if;
    update trigger set sweep_at = greatest(sweep_at, now() + (sweep_at - deadline)) where id = task_id returning ctid into place;
    return query select * from claim_waits(array[place], null, claim);
end $$;

-- What that wait reports short of ending the step. Returns whether the step still has its task. `sensor_id` is given for
-- a wait within the step's code, whose event is stored only if its source will not give it again.
create or replace function report_wait(o outcome, sensor_id text) returns boolean language plpgsql as $$
declare t task;
begin
    perform lock_state();
    select * into t from task where id = o.id and token = o.token and state = 'running';
    if not found then return false; end if;
    if o.kind = 'returned' then  -- The step has left the wait, and goes on.
        delete from trigger where id = o.id;
        update task set method = null, kwargs = null, sensor = null where id = o.id and awaits_event(t);
    elsif o.kind = 'event' and sensor_id is not null and o.acked then
        update task set method = 'execute', kwargs = null, sensor = sensor_id where id = o.id;
    elsif o.kind = 'event' and sensor_id is not null then
        o.value := t.event;
        o.acked := t.acked;
    end if;
    perform settle_waits(o.kind, array[o]);
    return true;
end $$;

-- Deletes trigger rows that did not fire: their `on_kill` is stored, and their owners are told.
create or replace function kill_waits(ids bigint[], reason text) returns void language plpgsql as $$
begin
    with gone as (delete from trigger where id = any(ids) returning *),
    told as (insert into notice select node, 'revoke', token from gone where node is not null)
    insert into callback (task, kind, try_number, task_state, detail, spec, queue)
    select w.id, 'kill', t.try_number, t.state, reason, w.spec, w.queue from gone w join task t using (id)
    where w.has_on_kill;
    if found then perform hint('callbacks'); end if;
    perform hint('notices');
end $$;

-- Deletes any trigger rows of tasks whose try has ended so.
create or replace function drop_waits(outcomes outcome[]) returns void language plpgsql as $$
begin
    perform kill_waits(array_agg(id), kill) from unnest(outcomes) where kill is not null group by kill;
    delete from trigger where id = any(array(select id from unnest(outcomes)));
end $$;

-- Records whether the present code can load these waits' triggers: an `error` says why not. A sensor's first wait is
-- then built anew, but not again and again on a node that is only behind.
create or replace function note_loadable(outcomes outcome[]) returns void language plpgsql as $$
declare rebuilt outcome[];
begin
    update trigger w set problem = o.error from unnest(outcomes) o where w.id = o.id;
    with gone as (
        delete from trigger w using unnest(outcomes) o, task t, graph_task g
        where w.id = o.id and t.id = o.id and g.graph = t.graph and g.position = position_of(t.id)
            and o.error is not null and g.repeatable_start and t.waits = 1
            and (o.value = 'running' or w.refused_at is null and (w.claims > 1 or w.created_at < now() - interval '10 seconds'))
        returning w.id, coalesce(w.node, t.node) as node, w.token
    ), told as (
        insert into notice select node, 'revoke', token from gone
    ), reset as (
        update task t set state = 'queued', method = null, kwargs = null, waits = 0 from gone where t.id = gone.id
    )
    select array_agg(outcome(id, 'returned')) into rebuilt from gone;
    if rebuilt is not null then perform put_back(rebuilt), hint('notices'), hint('tasks'); end if;
end $$;

create or replace function release_waits(ids bigint[]) returns void language plpgsql as $$
begin
    update trigger set node = null, token = null, unowned_at = now(), start_at = greatest(start_at, (select unowned_from from generation))
    where id = any(ids);
    if found then perform hint('waits'); end if;
end $$;

-- Releases some of a node's waits, and returns whether it has more.
create or replace function release_waits_of(node_id text) returns boolean language plpgsql as $$
declare ids bigint[] := array(select id from trigger where node = node_id limit 5 * chunk());
begin
    perform release_waits(ids);
    return cardinality(ids) = 5 * chunk();
end $$;

-- A watcher that failed pauses, and starts again.
create or replace function restart_watchers(outcomes outcome[]) returns void language plpgsql as $$
begin
    with failed as (
        update watcher w set error = o.error, failed_at = now(),
            failures = case when w.failed_at > now() - interval '10 minutes' then w.failures + 1 else 1 end
        from unnest(outcomes) o where w.wait = o.id returning o.id, w.failures
    )
    update trigger w set node = null, token = null, unowned_at = now(),
        start_at = greatest(now() + make_interval(secs => retry_pause(1, 2, 60, f.failures)), (select unowned_from from generation))
    from failed f where w.id = f.id;
end $$;

-- Deletes the rows of waits that have fired. Returns the outcomes of those whose claims still held.
create or replace function end_waits(outcomes outcome[]) returns outcome[] language plpgsql as $$
declare tokens bigint[]; takes boolean;
begin
    -- Not a join: statistics often say that there is no wait, and the planner then reads them all for each batch.
    with gone as (
        delete from trigger
        where id = any(array(select id from unnest(outcomes))) and token in (select token from unnest(outcomes)) is true
        returning token
    )
    select array(select token from gone), exists (select from unnest(outcomes) where taken is not null) into tokens, takes;
    if cardinality(tokens) < cardinality(outcomes) then
        outcomes := array(select o from unnest(outcomes) o where o.token in (select unnest(tokens)) is true);
    end if;
    if takes then perform keep_taken(taken::jsonb) from unnest(outcomes) where taken is not null; end if;
    return outcomes;
end $$;

-- Carries out a triggerer's outcomes of one kind. Besides those that `settle` takes:
--   progress  the wait's state changed
--   loadable  see `note_loadable`
--   late      a check after its `late_at` has found nothing
--   returned  the node gives the wait up
--   restart   a watcher failed; so does any other failure of one
create or replace function settle_waits(what text, outcomes outcome[]) returns void language plpgsql as $$
declare held outcome[]; hopeless outcome[]; restarting outcome[];
begin
    if what in ('event', 'success') then
        perform settle(what, end_waits(outcomes));
        return;
    end if;
    select array_agg(o) filter (where not restarts), array_agg(o) filter (where restarts) into held, restarting
    from unnest(outcomes) o, lateral (select watcher from trigger where id = o.id and token = o.token offset 0) w,
    lateral (select w.watcher is not null and what not in ('progress', 'loadable', 'returned') as restarts) r;
    if restarting is not null then perform restart_watchers(restarting); end if;
    case
    when held is null then null;
    when what = 'progress' then
        update task t set memory = o.memory from unnest(held) o where t.id = o.id;
        update watcher w set memory = o.memory from unnest(held) o where w.wait = o.id;
    when what = 'late' then
        perform turn_late(held);
    when what = 'loadable' then
        perform note_loadable(held);
    when what = 'returned' then
        perform release_waits(array(select id from unnest(held)));
    when what = 'missing' then
        with refused as (
            update trigger w set node = null, token = null, refused_by = w.node,
                start_at = greatest(now() + interval '1 second', (select unowned_from from generation)),
                missing_since = missing_from(w.missing_since, w.refused_at, o.value::float8), refused_at = now(),
                unowned_at = now()
            from unnest(held) o where w.id = o.id
            returning o.id, o.error, w.missing_since + make_interval(secs => o.value::float8) < now() as given_up
        ), shown as (
            update task t set error = r.error from refused r where t.id = r.id and t.error is distinct from r.error
        )
        select array_agg(outcome(id, 'failed', error)) into hopeless from refused where given_up;
        perform drop_waits(hopeless), finish(hopeless);
    else
        perform settle(what, held);
    end case;
end $$;

-- A node, and the other triggerers that could take its waits.
create or replace function sharing_with(me node) returns setof node language sql stable as $$
    select * from node
    where id = me.id or 'triggerer' = any(roles) and queues = me.queues and not draining and not lapsed
        and running_triggers < capacity and heartbeat_at > now() - lease / 2
$$;

-- The waits that each of them would hold if they shared all evenly, with `more` still to come.
create or replace function fair_share(me node, more bigint) returns int language plpgsql stable as $$
begin
    return (select ceil((sum(running_triggers) + more)::float8 / count(*)) from sharing_with(me));
end $$;

-- How many waits a node should give up. Within a tenth of its share it gives up none, so that load settles.
create or replace function surplus_of(me node) returns int language plpgsql stable as $$
declare share int := fair_share(me, 0);
begin
    if me.running_triggers <= share * 1.1 + 1 then return 0; end if;
    return least(me.running_triggers - share, (
        select sum(greatest(least(capacity, share) - running_triggers, 0)) from sharing_with(me)));
end $$;

create or replace view unowned as
select ctid as place, driver, queue, start_at, unowned_at, refused_by from trigger
where node is null and driver <> 'step' and start_at between (select unowned_from from generation) and now();

-- Claims waits for the node's roles. Of a triggerer's it takes its share, and past that those that nobody has taken for a
-- second. A worker's stay with whoever comes first, which is mostly the one that ran their step.
create or replace function adopt(node_id text, node_session bigint, holding int, most int)
returns setof adopted language plpgsql as $$
declare
    me node := enter(node_id, node_session);
    drivers driver[] := array[case when 'triggerer' = any(me.roles) then 'triggerer' end,
        case when 'worker' = any(me.roles) then 'worker' end];
    peers int := (select count(*) from node where 'triggerer' = any(roles) and not draining);
    share int; waiting int; places tid[];
begin
    if peers > 1 then
        select count(*) filter (where d = 'triggerer') into waiting from unnest(drivers) d, unnest(me.queues) q,
            lateral (select from unowned where driver = d and queue = q limit most * peers + 1) w
        having count(*) > 0;
        if not found then return; end if;
    end if;
    places := array(
        select place from unnest(drivers) d, unnest(me.queues) q, lateral (
            select place, start_at from unowned
            where driver = d and queue = q and (refused_by is distinct from node_id or start_at < now() - interval '2 seconds')
            order by start_at limit most) w
        order by start_at limit most);
    if peers > 1 then
        -- Only peers need its count between heartbeats.
        update node set running_triggers = holding where id = node_id and running_triggers <> holding;
        share := greatest(fair_share(me, least(waiting, most * peers)) - holding, 0);
        places := places[:share] || array(
            select ctid from trigger
            where ctid = any(places[share + 1:]) and (driver = 'worker' or greatest(start_at, unowned_at) < now() - interval '1 second'));
        if places = '{}' then return; end if;
        update node set running_triggers = holding + cardinality(places) where id = node_id;
        if waiting > cardinality(places) then perform hint('waits'); end if;
    elsif places = '{}' then
        return;
    end if;
    return query select * from claim_waits(places, node_id, null);
end $$;

-- Ends some waits whose deadline is past and whose last check nobody made. Returns whether there were any.
create or replace function sweep_overdue(me node) returns boolean language plpgsql as $$
declare batch record;
begin
    for batch in
        select w.overdue, array_agg(w.id) as ids, array_agg(outcome(w.id, w.overdue, format('%s passed while %s', w.limit_name,
            coalesce('no node could run the trigger: ' || t.error, case
                when w.driver = 'step' then format('%s blocked its process', w.classpath)
                when w.node is null then format('no %s ran the wait; start one with `triggerer serve`, or add capacity', w.driver)
                else format('node %s gave no answer', w.node) end)))) as outcomes
        from (
            select * from trigger
            where deadline < now() - interval '3 seconds' and in_scope(me, queue)
                and case when node is not null or driver = 'step' then sweep_at < now() and token is not null
                    else unowned_at < now() - interval '3 seconds' or refused_at = unowned_at end
            order by deadline limit 2 * chunk()) w
        join task t using (id) group by w.overdue
    loop
        perform interrupt(batch.ids, 'timeout');
        perform settle(batch.overdue, batch.outcomes);
        perform hint('tasks');
    end loop;
    return found;
end $$;
