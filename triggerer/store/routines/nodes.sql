-- What a node calls: its lease, its outcomes and claims, and the sweep. Each begins with `enter`.

-- `triggerer run` looks after its own run, and services after all others.
create or replace function in_scope(me node, queue text) returns boolean language sql immutable
return case when me.run is null then queue not like 'run:%' else queue = me.queues[1] end;

-- Starts a new session. Every version keeps these arguments, so that a node of any other can be refused.
create or replace function rejoin(about jsonb, known bigint[] default null) returns bigint language plpgsql as $$
declare me node := jsonb_populate_record(null::node, about); new_session bigint;
begin
    perform lock_state();
    if about->>'build' is distinct from (select build from installed) then perform refuse_older_node(); end if;
    new_session := nextval('claim_token');
    insert into node (id, session, host, pid, version, roles, queues, run, slots, capacity, key_ids, lease, connections,
        loading)
    values (me.id, new_session, me.host, me.pid, me.version, me.roles, me.queues, me.run, me.slots, me.capacity,
            me.key_ids, me.lease, me.connections, me.loading)
    on conflict (id) do update set session = new_session, lapsed = false, heartbeat_at = now(), steady_since = now();
    delete from notice where node = me.id;
    return new_session;
end $$;

-- After `rejoin`: claims that the node never heard of go back, and those of `known` that it has lost are returned.
-- Nothing adds to its claims meanwhile, so they are compared before the state lock is taken.
create or replace function reconcile(node_id text, node_session bigint, known bigint[]) returns bigint[] language plpgsql as $$
declare lost bigint[]; unheard bigint[];
begin
    with held as materialized (
        select id, token from task where holds and state = 'running' and node = node_id and not is_left(token)
        union all select id, token from trigger where node = node_id
        union all select id, token from callback where node = node_id
    )
    select array(select unnest(known) except select token from held), array(select token from held except select unnest(known))
    into lost, unheard;
    if unheard = '{}' then return lost; end if;
    perform enter(node_id, node_session);
    perform leave_remote_steps(node_id, unheard);
    perform settle('returned', array_agg(outcome(id, 'returned'))), hint('tasks') from task
    where holds and state = 'running' and node = node_id and token = any(unheard) and not is_left(token) having count(*) > 0;
    perform release_waits(array(select id from trigger where node = node_id and token in (select unnest(unheard) offset 0) is true));
    update callback set node = null, token = null where node = node_id and token = any(unheard);
    return lost;
end $$;

-- Nodes whose heartbeat is behind, and whose connections can be seen. Each is asked after at `look_at`.
create or replace view late_node as
select id, heartbeat_at + lease / 4 as look_at from node
where heartbeat_at < now() - lease / 6 and not lapsed and connections is not null;

-- Whether a node has missed a heartbeat and has no connection left, as when it was killed. Its waits then need not stay
-- for the rest of its lease. The asker's own connection must be a lease old: after an outage, others get that long too.
create or replace function has_vanished(other node) returns boolean language plpgsql stable as $$
begin
    if not exists (select from late_node where id = other.id and look_at <= now()) then return false; end if;
    return bool_and(application_name is distinct from other.connections
        and (pid <> pg_backend_pid() or coalesce(backend_start < now() - other.lease, false))) from pg_stat_activity;
end $$;

-- Renews a lease. It takes no state lock, so a busy store cannot make a node look dead.
create or replace function heartbeat(
    node_id text, node_session bigint, tasks int, triggers int, is_loading boolean, is_draining boolean,
    out clock float8, out valid boolean, out has_notices boolean, out surplus int, out active_key text,
    out schedulers text[], out sweep_due boolean
) language plpgsql as $$
declare me node;
begin
    set local synchronous_commit = off;  -- The next one replaces it, and a slow disk must not delay it.
    update node set heartbeat_at = now(), running_tasks = tasks, running_triggers = triggers, loading = is_loading,
        draining = is_draining, steady_since = case when heartbeat_at < now() - lease / 2 then now() else steady_since end
    where id = node_id returning * into me;
    if exists (select from node where heartbeat_at < now() - lease / 2 and not lapsed) then
        -- A frozen node that does not read its reply would keep the state lock for ever.
        perform pg_terminate_backend(pid) from pg_locks l join pg_stat_activity a using (pid)
        where l.locktype = 'advisory' and l.classid = 8793 and l.objid = 1 and l.granted and a.datname = current_database()
            and a.wait_event_type = 'Client' and a.query_start < now() - me.lease / 2;
    end if;
    clock := epoch(clock_timestamp());
    valid := coalesce(me.session = node_session, false);
    has_notices := exists (select from notice where node = node_id);
    surplus := case when valid and triggers > 0 then surplus_of(me) else 0 end;
    active_key := (select id from secret_key where active);
    schedulers := array(select id from node where 'scheduler' = any(roles) and not lapsed);
    sweep_due := exists (select from late_node);
end $$;

create or replace function take_notices(node_id text, node_session bigint) returns setof notice language plpgsql as $$
begin
    perform enter(node_id, node_session);
    return query delete from notice where ctid = any(array(select ctid from notice where node = node_id limit 2000)) returning *;
    if found and exists (select from notice where node = node_id) then perform hint('notices'); end if;
end $$;

-- Takes a node's work from it, and forgets it. Returns false if it must be called again.
create or replace function retire_node(node_id text) returns boolean language plpgsql as $$
begin
    perform lock_state();
    if release_waits_of(node_id) then return false; end if;
    perform leave_remote_steps(node_id, null);
    perform settle('lost', array_agg(outcome(id, 'lost', format('the worker %s was lost while it ran the task', node_id))))
    from task where holds and state = 'running' and node = node_id and not is_left(token) having count(*) > 0;
    update callback set node = null, token = null where node = node_id;
    delete from notice where node = node_id;
    delete from node where id = node_id;
    perform hint('tasks'), hint('callbacks');
    return true;
end $$;

-- Gives up a stopping node's waits, and takes it out of the sharing of load. Returns false if it must be called again.
create or replace function hand_over(node_id text, node_session bigint) returns boolean language plpgsql as $$
begin
    perform enter(node_id, node_session);
    update node set draining = true, running_triggers = 0 where id = node_id;
    return not release_waits_of(node_id);
end $$;

-- By name, the small results of a task's upstream tasks. As a subquery it would slow every claim's start.
create or replace function inputs_of(task_id bigint, its_graph int) returns text language plpgsql stable as $$
begin
    return (
        select json_object_agg(u.name, u.value)::text from graph_task g, unnest(g.inputs) place, lateral (
            select name, coalesce((select value from xcom where task = id and key = 'return_value'), result, 'null') as value
            from task where id = first_task(run_of(task_id)) + place and has_ended(state)
                and coalesce(octet_length(result), 0) < 2000
            offset 0) u
        where g.graph = its_graph and g.position = position_of(task_id) and octet_length(u.value) < 2000);
end $$;

-- All that a process needs to run a task's next step, in the order of `Job`.
create or replace view job as
select t.id, coalesce(t.token, 0) as token,  -- A callback may be about a task that has no claim.
    r.dag_id, coalesce(r.private_file, d.file) as file, r.run_id, t.name, t.try_number,
    epoch(r.logical_date) as logical_date, epoch(r.interval_start) as interval_start,
    case when octet_length(r.conf) < 2000 then r.conf end as conf,
    r.events is not null as has_events, epoch(coalesce(t.first_started, now())) as first_started,
    epoch(t.first_started) + t.timeout as deadline, epoch(t.try_started) + t.execution_timeout as try_deadline,
    coalesce(epoch(t.woken_at), 0) as woken_at,
    t.method, t.kwargs, t.event, t.memory, t.try_started is not distinct from t.since as first_step,
    case when t.sensor is null then t.waits else 0 end as waits, t.sensor, t.starts_over,
    case when t.has_inputs then inputs_of(t.id, t.graph) end as inputs, t.acked is true as acked
from task t
join run r on r.id = run_of(t.id)
left join dag d on d.dag_id = r.dag_id;

-- `freed` has slots that their pools still count as held. Unless the node is `busy`, the queue mostly has one task or
-- none, and a look at it costs a fifth of putting it in order.
create or replace function claim(me node, want int, freed share[] default '{}', busy boolean default false)
returns bigint[] language plpgsql as $$
declare queued int; present int; ids bigint[]; outdated bigint[]; taken share[];
begin
    if not busy then
        select count(*), array_agg(row(pool, pool_slots)::share), array_agg(id) filter (
            where queue = any(me.queues) and not holds and not rejudge and missing_since is null
                and pool_slots <= (select free from present_pool where name = pool))
        into queued, taken, ids from (select * from queued_task limit 2) t;
    end if;
    if queued = 0 then
        taken := '{}';
    elsif busy or queued > 1 or ids is null then
        present := (select number from generation);
        with lane as materialized (
            select name, slots, slots - held + coalesce((select f.slots from unnest(freed) f where f.pool = name), 0) as free
            from pool where generation = present
            union all select '', null, 1::bigint << 62
        ), fitting as (
            select c.*, lane.name as lane, lane.free >= sum(c.pool_slots) over (
                partition by lane.name order by c.priority desc, c.woken_at, c.turn, c.since, c.id) as fits
            from lane, unnest(me.queues) q, (values (0), (present)) g(number), lateral (
                select id, priority, woken_at, coalesce(turn, id) as turn, since, pool_slots, rejudge from task
                where state = 'queued' and generation = g.number and (case when holds then '' else pool end) = lane.name and queue = q
                    and (pool_slots > lane.slots) is not true  -- The sweep fails those, and they must not block others meanwhile.
                    -- A node that could not find the code lets the others try first.
                    and (missing_since is null or node <> me.id or since < now() - interval '0.5 seconds')
                order by priority desc, woken_at, coalesce(turn, id), since limit want) c
            where lane.free > 0
        ), chosen as materialized (
            select * from fitting where fits order by priority desc, woken_at, turn, since limit want
        )
        select array_agg(id) filter (where not rejudge), array_agg(id) filter (where rejudge),
            array(select row(lane, sum(pool_slots))::share from chosen where not rejudge group by lane)
        into ids, outdated, taken from chosen;
    end if;
    if ids is not null then
        update task set state = 'running', since = now(), trail = stamp(trail, 'running'), node = me.id, holds = true,
            turn = null, waits = case when method is null and try_started is null then 0 else waits end,
            start_try = case when method is null and try_started is null then try_number + 1 else start_try end,
            token = nextval('claim_token'), try_number = try_number + (try_started is null)::int,
            try_started = coalesce(try_started, now()), first_started = coalesce(first_started, now())
        where id = any(ids);
    end if;
    if taken <> freed then perform count_slots(taken, 1), count_slots(freed, -1); end if;
    if outdated is not null then
        -- Each step reads its upstream tasks' results anew, so it waits for those that were cleared.
        update task set state = 'pending', since = now(), trail = stamp(trail, 'pending') where id = any(outdated);
        perform update_holds(outdated), finish(judge(outdated)), hint('tasks');
    end if;
    return ids;
end $$;

-- A node's one write: stores what its triggers and tasks came to, then claims up to `want` tasks. One commit
-- therefore takes an event to a worker. `events` and `successes` are nearly all outcomes, and need no sorting by kind.
-- A list that would be empty is null, which is quicker to send and to test.
create or replace function write_and_claim(
    node_id text, node_session bigint, events outcome[], from_waits outcome[], successes outcome[], from_tasks outcome[],
    deferrals deferral[], want int, logs printed[]
) returns setof job language plpgsql as $$
declare me node := enter(node_id, node_session); batch record; ids bigint[] := '{}'; freed share[] := '{}';
begin
    if logs is not null then perform append_logs(logs); end if;
    if successes is not null then freed := finish(successes, of_steps => true); end if;
    if from_tasks is not null then
        for batch in
            select o.kind, array_agg(o) as outcomes from unnest(from_tasks) o
            join task t on t.id = o.id and t.token = o.token and t.state = 'running' group by o.kind
        loop
            perform settle(batch.kind, batch.outcomes);
        end loop;
    end if;
    if deferrals is not null then perform defer_tasks(deferrals); end if;
    if from_waits is not null then
        -- What does not end a wait goes first, while that is still held.
        for batch in
            select o.kind, array_agg(o) as outcomes from unnest(from_waits) o group by 1
            order by o.kind not in ('progress', 'loadable', 'late')
        loop
            perform settle_waits(batch.kind, batch.outcomes);
        end loop;
    end if;
    if cardinality(events) > want then
        perform wake(end_waits(events));
    elsif events is not null then
        ids := wake_and_claim(end_waits(events), me);
    end if;
    if events is null or cardinality(ids) < cardinality(events) then  -- Else nothing is queued.
        if want > cardinality(ids) then
            ids := ids || claim(me, want - cardinality(ids), freed,
                busy => greatest(cardinality(events), cardinality(successes), cardinality(deferrals), 0) > 1);
            freed := '{}';
        end if;
        if me.slots = 0 and events is not null then
            perform hint('tasks');
        elsif num_nonnulls(events, from_waits, successes, from_tasks, deferrals) > 0 then
            if exists (select from node where id <> node_id and 'worker' = any(roles)) then
                perform hint('tasks') from queued_task limit 1;
            end if;
        end if;
    end if;
    if freed <> '{}' then perform count_slots(freed, -1); end if;
    if ids <> '{}' then return query select * from job where id = any(ids); end if;
end $$;

-- Fails queued tasks that their pool can never take. It looks at the head of each queue, where claims leave them.
create or replace function sweep_misfits(me node) returns void language plpgsql as $$
declare present int := (select number from generation); misfits outcome[];
begin
    with recursive lane(number, name, queue) as (
        values (0, '' collate "C", '' collate "C"), (present, '', '')
        union all
        select number, next.* from lane, lateral (
            select case when holds then '' else pool end, queue from task
            where state = 'queued' and generation = lane.number
                and (case when holds then '' else pool end, queue) > (lane.name, lane.queue)
            order by 1, 2 limit 1) next
    )
    select array_agg(outcome(t.id, 'failed', case
        when p.slots is null then format('there is no pool %L; make it with `triggerer pools set %s SLOTS`', l.name, l.name)
        else format('the task needs %s slots, and the pool %L has %s; lower pool_slots, or use `triggerer pools set`',
            t.pool_slots, p.name, p.slots) end))
    into misfits from lane l left join pool p on p.generation = present and p.name = l.name, lateral (
        select id, pool_slots from task
        where state = 'queued' and generation = l.number and (case when holds then '' else pool end) = l.name and queue = l.queue
        order by priority desc, woken_at, coalesce(turn, id), since limit chunk()) t
    where l.name <> '' and in_scope(me, l.queue) and t.pool_slots > coalesce(p.slots, -1);
    if misfits is not null then perform settle('failed', misfits), hint('tasks'), hint('due'); end if;
end $$;

-- Does all that time alone brings about. Returns the seconds until it next has something to do.
create or replace function sweep(node_id text, node_session bigint, out pause float8, out queued boolean)
language plpgsql as $$
declare
    me node := enter(node_id, node_session);
    -- Only a node that has itself been reaching the store may judge others late: an outage silences all alike.
    steady interval := case when me.heartbeat_at > now() - me.lease / 2 then now() - me.steady_since else '0' end;
    silent node;
    more boolean := false;
begin
    for silent in select * from node n where least(now() - heartbeat_at, steady) > lease or has_vanished(n) loop
        if least(now() - silent.heartbeat_at, steady) > silent.lease * 3 then
            more := not retire_node(silent.id) or more;
        elsif not silent.lapsed then
            -- Waits move first, since a trigger may run twice. Tasks get longer: losing one costs a retry.
            update node set lapsed = true, running_triggers = 0, session = nextval('claim_token') where id = silent.id;
        end if;
    end loop;
    more := coalesce((select bool_or(release_waits_of(id)) from node where lapsed), false) or more;
    update task set state = 'queued', since = now(), trail = stamp(trail, 'queued'), due_at = null,
        turn = (select last_task(max(id)) from run), generation = (select number from generation)
    where id = any(array(select id from task where due_at <= now() and in_scope(me, queue) order by due_at limit 4 * chunk()));
    queued := found;
    if queued then perform hint('tasks'); end if;
    if steady > me.lease then
        more := sweep_late(me) or more;
        more := sweep_overdue(me) or more;
    end if;
    perform sweep_misfits(me), sweep_left_steps(me, steady), next_generation();
    if exists (select from postponed) then more := advance(null) or more; queued := true; end if;
    pause := epoch(least(
        case when more then now() end,
        (select due_at from task where due_at is not null and in_scope(me, queue) order by due_at limit 1),
        (select min(look_at) from late_node where look_at > now()),
        (select min(heartbeat_at + lease) from node where heartbeat_at + lease > now())
    )) - epoch(clock_timestamp());
end $$;
