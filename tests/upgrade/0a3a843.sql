-- Made by `python -m tests.upgrade.dump`.




SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA triggerer;
CREATE TYPE triggerer.deferral AS (
	id bigint,
	token bigint,
	memory text,
	method text,
	kwargs text,
	classpath text,
	start_at double precision,
	deadline double precision,
	grace double precision,
	overdue text,
	limit_name text,
	has_on_kill boolean,
	about bytea,
	spec bytea,
	signal text,
	finishes boolean,
	number integer
);
CREATE TYPE triggerer.outcome AS (
	id bigint,
	token bigint,
	kind text,
	value text,
	error text,
	due double precision,
	memory text,
	kill text,
	acked boolean
);
CREATE TYPE triggerer.run_state AS ENUM (
    'queued',
    'running',
    'success',
    'failed',
    'cancelled'
);
CREATE TYPE triggerer.taker AS (
	id bigint,
	token bigint,
	wait integer,
	tentative boolean,
	name text
);
CREATE TYPE triggerer.task_state AS ENUM (
    'pending',
    'queued',
    'running',
    'deferred',
    'up_for_reschedule',
    'up_for_retry',
    'success',
    'failed',
    'skipped',
    'upstream_failed',
    'cancelled'
);
CREATE FUNCTION triggerer.act(action text, ids bigint[], with_downstream boolean, only_waits boolean) RETURNS integer
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION triggerer.activate_key(key_id text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform lock_state();
    update secret_key set active = false where id <> key_id;
    insert into secret_key values (key_id, true) on conflict (id) do update set active = true;
end $$;
CREATE FUNCTION triggerer.admit_runs(dag_name text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare d dag; room int; admitted bigint[];
begin
    select * into d from dag where dag_id = dag_name;
    if d.paused is not false then return; end if;
    room := greatest(room_for_runs(d), 0);
    with queue as not materialized (
        select id, by_hand, logical_date from run where dag_id = dag_name and state = 'queued'
    ), heads as (
        -- Each part is the head of an index, so a long queue costs no more than a short one.
        (select * from queue where not by_hand and logical_date = d.last_fired)
        union (select * from queue where not by_hand order by logical_date limit room)
        union (select * from queue where by_hand and d.max_active_runs is not null order by logical_date limit room)
    ), started as (
        update run set state = 'running', started_at = now() where id = any(array(
            (select id from queue where by_hand and d.max_active_runs is null)
            union all
            (select id from heads order by by_hand or logical_date is distinct from d.last_fired, logical_date, id limit room)))
        returning id
    )
    select array_agg(t.id) into admitted from started r join task t on t.id between first_task(r.id) and last_task(r.id);
    if admitted is not null then
        perform finish(judge(admitted));
        perform hint('tasks');
    end if;
end $$;


SET default_tablespace = '';

SET default_table_access_method = heap;
CREATE TABLE triggerer.check_log (
    task bigint NOT NULL,
    report text NOT NULL,
    faulted boolean GENERATED ALWAYS AS ((((report)::json #>> '{entries,-1,fault}'::text[]) = 'true'::text)) STORED,
    written_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE triggerer.task (
    id bigint NOT NULL,
    token bigint,
    event_token bigint,
    turn bigint,
    since timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone,
    first_started timestamp with time zone,
    try_started timestamp with time zone,
    missing_since timestamp with time zone,
    refused_at timestamp with time zone,
    graph integer NOT NULL,
    state triggerer.task_state NOT NULL,
    priority integer NOT NULL,
    pool_slots integer NOT NULL,
    try_number integer DEFAULT 0 NOT NULL,
    tries_before integer DEFAULT 0 NOT NULL,
    start_try integer DEFAULT 0 NOT NULL,
    waits integer DEFAULT 0 NOT NULL,
    up_success integer DEFAULT 0 NOT NULL,
    up_failed integer DEFAULT 0 NOT NULL,
    up_skipped integer DEFAULT 0 NOT NULL,
    crashes smallint DEFAULT 0 NOT NULL,
    holds boolean DEFAULT false NOT NULL,
    woken boolean DEFAULT false NOT NULL,
    acked boolean,
    name text NOT NULL COLLATE pg_catalog."C",
    pool text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    node text COLLATE pg_catalog."C",
    method text,
    kwargs text,
    event text,
    memory text,
    result text,
    error text,
    trail bigint[] DEFAULT '{}'::bigint[] NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='1');
CREATE TABLE triggerer.trigger (
    id bigint NOT NULL,
    token bigint,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    start_at timestamp with time zone NOT NULL,
    unowned_at timestamp with time zone DEFAULT now() NOT NULL,
    deadline timestamp with time zone,
    sweep_at timestamp with time zone,
    missing_since timestamp with time zone,
    refused_at timestamp with time zone,
    claims integer DEFAULT 0 NOT NULL,
    has_on_kill boolean DEFAULT false NOT NULL,
    finishes boolean,
    signal bytea,
    node text COLLATE pg_catalog."C",
    refused_by text,
    queue text NOT NULL COLLATE pg_catalog."C",
    pool text COLLATE pg_catalog."C",
    classpath text NOT NULL,
    overdue text,
    limit_name text,
    about bytea NOT NULL,
    spec bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='1');
CREATE TABLE triggerer.watcher (
    id integer NOT NULL,
    asset text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    digest text,
    source text GENERATED ALWAYS AS (NULLIF(split_part(digest, '@'::text, 2), ''::text)) STORED,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    memory text,
    error text,
    failures integer DEFAULT 0 NOT NULL,
    failed_at timestamp with time zone
);
CREATE VIEW triggerer.adopted AS
 SELECT w.id,
    w.token,
    w.classpath,
    w.spec,
    (w.claims > 1) AS moved,
        CASE
            WHEN (w.id < 0) THEN ( SELECT watcher.memory
               FROM triggerer.watcher
              WHERE (watcher.id = (- w.id)))
            WHEN (w.claims > 1) THEN ( SELECT task.memory
               FROM triggerer.task
              WHERE (task.id = w.id))
            ELSE NULL::text
        END AS memory,
        CASE
            WHEN (w.claims > 1) THEN ( SELECT check_log.report
               FROM triggerer.check_log
              WHERE (check_log.task = w.id))
            ELSE NULL::text
        END AS report
   FROM triggerer.trigger w;
CREATE FUNCTION triggerer.adopt(node_id text, node_session bigint, holding integer, most integer) RETURNS SETOF triggerer.adopted
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare me node := enter(node_id, node_session); peers int; waiting int; ids bigint[];
begin
    if not exists (select from trigger where node is null and queue = any(me.queues) and start_at <= now()) then
        return;
    end if;
    update node set running_triggers = holding where id = node_id returning * into me;
    select count(*) into peers from node where 'triggerer' = any(roles) and not draining;
    select count(*) into waiting from (
        select from trigger where node is null and queue = any(me.queues) and start_at <= now() limit most * peers) some_rows;
    select array_agg(id) into ids from (
        select w.id, w.stale, row_number() over (order by w.start_at) as place
        from unnest(me.queues) q, lateral (
            select id, start_at, greatest(start_at, unowned_at) < now() - interval '1 second' as stale from trigger
            where node is null and queue = q and start_at <= now()
                and (refused_by is distinct from node_id or start_at < now() - interval '2 seconds')
            order by start_at limit most) w) ranked
    where place <= most and (stale or place <= (select fair_share(me, waiting) - holding));
    update trigger set node = node_id, token = nextval('claim_token'), claims = claims + 1 where id = any(ids);
    update node set running_triggers = holding + coalesce(cardinality(ids), 0) where id = node_id;
    if waiting > cardinality(ids) then perform hint('waits'); end if;
    return query select * from adopted where id = any(ids);
end $$;
CREATE FUNCTION triggerer.after_runs_end(ids bigint[], dag_ids text[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    insert into callback (task, kind, try_number, task_state, detail, queue)
    select t.id, k.kind, t.try_number, t.state, t.error, t.queue
    from (select r.id, r.state from run r join graph g on g.id = r.graph
          where r.id = any(ids) and case r.state when 'failed' then 'failure' else r.state::text end = any(g.callbacks)) r,
    lateral (select 'dag_' || case r.state when 'failed' then 'failure' else 'success' end as kind) k,
    lateral (select * from task where id between first_task(r.id) and last_task(r.id)
             order by state = 'failed' desc, since desc limit 1) t;
    if found then perform hint('callbacks'); end if;
    perform admit_runs(d.dag_id), case when d.schedule is not null or d.assets is not null then hint('schedule') end
    from dag d where d.dag_id = any(dag_ids) and (
        d.schedule is not null or d.assets is not null
        or exists (select from run r where r.dag_id = d.dag_id and r.state = 'queued'));
    perform pg_notify('triggerer_runs', '');
end $$;
CREATE FUNCTION triggerer.after_tasks_end(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform queue_callbacks(array_agg(id), case state when 'failed' then 'failure' else state::text end)
    from task where id = any(ids) group by state;
    insert into asset_event (asset, payload)
    select asset, coalesce(t.result, 'null')
    from task t join graph_task g on g.graph = t.graph and g.position = position_of(t.id), unnest(g.outlets) asset
    where t.id = any(ids) and t.state = 'success';
    if found then perform hint('schedule'); end if;
end $$;
CREATE FUNCTION triggerer.cancel_run(run_key bigint) RETURNS integer
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform lock_state();
    update run set verdict = 'cancelled' where id = run_key and ended_at is null;
    return cancel_tasks(array(select id from task where id between first_task(run_key) and last_task(run_key)));
end $$;
CREATE FUNCTION triggerer.cancel_tasks(ids bigint[]) RETURNS integer
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform lock_state();
    ids := array(select id from task where id = any(ids) and not has_ended(state));
    perform interrupt(ids, 'cancelled');
    perform finish((select array_agg(outcome(id, 'cancelled')) from unnest(ids) id));
    perform judge_run(id) from run where id = any(array(select run_of(task) from unnest(ids) task)) and state = 'queued';
    return cardinality(ids);
end $$;
CREATE TABLE triggerer.node (
    id text NOT NULL COLLATE pg_catalog."C",
    session bigint NOT NULL,
    host text NOT NULL,
    pid integer NOT NULL,
    version text NOT NULL,
    roles text[] NOT NULL,
    queues text[] NOT NULL,
    run bigint,
    slots integer NOT NULL,
    capacity integer NOT NULL,
    key_ids text[] NOT NULL,
    lease interval NOT NULL,
    connections text,
    running_tasks integer DEFAULT 0 NOT NULL,
    running_triggers integer DEFAULT 0 NOT NULL,
    loading boolean DEFAULT false NOT NULL,
    draining boolean DEFAULT false NOT NULL,
    lapsed boolean DEFAULT false NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    heartbeat_at timestamp with time zone DEFAULT now() NOT NULL,
    steady_since timestamp with time zone DEFAULT now() NOT NULL
)
WITH (fillfactor='30');
CREATE FUNCTION triggerer.claim(me triggerer.node, want integer) RETURNS bigint[]
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare ids bigint[];
begin
    with lane as materialized (
        select name, slots - coalesce((select sum(pool_slots) from task where holds and pool = p.name), 0) as free
        from pool p
        union all select '', 1::bigint << 62
    ), fitting as (
        select c.*, lane.free >= sum(c.pool_slots) over (
            partition by lane.name order by c.priority desc, c.woken desc, c.turn, c.since, c.id) as fits
        from lane, unnest(me.queues) q, lateral (
            select id, priority, woken, coalesce(turn, id) as turn, since, pool_slots from task
            where state = 'queued' and (case when holds then '' else pool end) = lane.name and queue = q
                -- A node that could not find the code lets the others try first.
                and (missing_since is null or node <> me.id or since < now() - interval '0.5 seconds')
            order by priority desc, woken desc, coalesce(turn, id), since limit want) c
        where lane.free > 0
    ), claimed as (
        update task set state = 'running', since = now(), trail = stamp(trail, 'running'), node = me.id, holds = true,
            turn = null, waits = case when method is null and try_started is null then 0 else waits end,
            start_try = case when method is null and try_started is null then try_number + 1 else start_try end,
            token = nextval('claim_token'), try_number = try_number + (try_started is null)::int,
            try_started = coalesce(try_started, now()), first_started = coalesce(first_started, now())
        where id = any(array(select id from fitting where fits order by priority desc, woken desc, turn, since limit want))
        returning id
    )
    select array_agg(id) into ids from claimed;
    return ids;
end $$;
CREATE FUNCTION triggerer.clear_tasks(ids bigint[], with_downstream boolean) RETURNS bigint[]
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare batch record; cleared bigint[] := '{}';
begin
    perform lock_state();
    for batch in select run_of(id) as run, array_agg(id) as ids from task where id = any(ids) group by 1 loop
        cleared := cleared || reopen(batch.run, batch.ids, with_downstream, 'cleared');
        perform judge_run(batch.run);
    end loop;
    return cleared;
end $$;
CREATE TABLE triggerer.dag (
    dag_id text NOT NULL COLLATE pg_catalog."C",
    file text NOT NULL,
    graph integer NOT NULL,
    present boolean DEFAULT true NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    description text,
    tags text[] NOT NULL,
    timezone text NOT NULL,
    schedule text,
    assets jsonb,
    max_active_runs integer,
    last_fired timestamp with time zone,
    next_fire timestamp with time zone,
    gathering boolean DEFAULT false NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE FUNCTION triggerer.condition_met_at(d triggerer.dag) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return (select min(complete) from (
        select case when count(first_id) = count(*) then max(first_id) end as complete
        from jsonb_array_elements(d.assets) with ordinality a(names, place), jsonb_array_elements_text(a.names) name
        left join lateral (
            select e.id as first_id from subscription s join asset_event e on e.asset = s.asset and e.id > s.delivered
            where s.dag_id = d.dag_id and s.asset = name order by e.id limit 1) f on true
        group by a.place) alternatives);
end $$;
CREATE FUNCTION triggerer.defer_tasks(deferrals triggerer.deferral[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    with deferred as (
        update task t set state = 'deferred', since = now(), trail = stamp(trail, 'deferred'), woken = false,
            holds = keeps_slot(t.pool), method = d.method, kwargs = d.kwargs, event = null, error = null,
            missing_since = null, memory = coalesce(d.memory, t.memory), waits = d.number
        from unnest(deferrals) d where t.id = d.id and t.token = d.token and t.state = 'running'
        returning d.*, t.queue, t.pool
    )
    insert into trigger (id, queue, pool, classpath, about, spec, has_on_kill, overdue, limit_name, start_at, deadline,
        sweep_at, finishes, signal)
    select id, queue, pool, classpath, about, spec, has_on_kill, overdue, limit_name, greatest(to_timestamp(start_at), now()),
        to_timestamp(deadline), to_timestamp(deadline + grace), finishes, sha256(convert_to(signal, 'UTF8'))
    from deferred;
    if found then perform hint('waits'); end if;
end $$;
CREATE FUNCTION triggerer.deliver_events(dag_name text, through bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare taken bigint[]; run_name text;
begin
    with due as materialized (
        select s.asset, e.id from subscription s, lateral (
            select id, sum(octet_length(payload)) over (order by id rows unbounded preceding) as bytes from asset_event e
            where e.asset = s.asset and e.id > s.delivered and e.id <= through order by id limit 10000) e
        where s.dag_id = dag_name and e.bytes <= 64 << 20
    ), moved as (
        update subscription s set delivered = m.id from (select asset, max(id) as id from due group by asset) m
        where s.dag_id = dag_name and s.asset = m.asset
    )
    select array_agg(id order by id), 'asset__' || max(id) into taken, run_name from due;
    -- A run that was started by hand may have the name.
    while make_runs(dag_name, array[run_name], array['{}'], array[clock_timestamp()], null, false, event_ids => taken) = '{}'
    loop
        run_name := run_name || '_';
    end loop;
end $$;
CREATE FUNCTION triggerer.drop_parcels(source_id text, watchers integer[], keys text[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform pg_advisory_xact_lock(8794, hashtext(source_id));
    delete from parcel p using unnest(watchers, keys) d(watcher, key) where p.watcher = d.watcher and p.key = d.key;
end $$;
CREATE FUNCTION triggerer.enter(node_id text, node_session bigint) RETURNS triggerer.node
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare me node;
begin
    perform lock_state();
    select * into me from node where id = node_id and session = node_session;
    if not found then raise exception 'node % has lost its lease', node_id using errcode = 'TR001'; end if;
    return me;
end $$;
CREATE FUNCTION triggerer.epoch(moment timestamp with time zone) RETURNS double precision
    LANGUAGE sql STABLE
    RETURN date_part('epoch'::text, moment);
CREATE FUNCTION triggerer.position_of(task bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN ((task & (1048575)::bigint))::integer;
CREATE FUNCTION triggerer.run_of(task bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN (task >> 20);
CREATE TABLE triggerer.graph_task (
    graph integer NOT NULL,
    "position" integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    operator text NOT NULL,
    upstreams integer NOT NULL,
    downstream integer[] NOT NULL,
    trigger_rule text NOT NULL,
    pool text NOT NULL,
    pool_slots integer NOT NULL,
    priority integer NOT NULL,
    queue text NOT NULL,
    retries integer NOT NULL,
    retry_delay double precision NOT NULL,
    retry_factor double precision NOT NULL,
    max_retry_delay double precision NOT NULL,
    timeout double precision,
    execution_timeout double precision,
    repeatable_start boolean NOT NULL,
    repeatable_resume boolean NOT NULL,
    callbacks text[] NOT NULL,
    outlets text[] NOT NULL
);
CREATE TABLE triggerer.run (
    id bigint NOT NULL,
    logical_date timestamp with time zone NOT NULL,
    interval_start timestamp with time zone NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    started_at timestamp with time zone,
    ended_at timestamp with time zone,
    graph integer NOT NULL,
    unfinished integer NOT NULL,
    state triggerer.run_state NOT NULL,
    verdict triggerer.run_state DEFAULT 'success'::triggerer.run_state NOT NULL,
    by_hand boolean NOT NULL,
    dag_id text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL COLLATE pg_catalog."C",
    private_file text,
    conf text NOT NULL,
    events bigint[],
    CONSTRAINT run_counts_down CHECK ((unfinished >= 0))
)
WITH (fillfactor='80');
CREATE VIEW triggerer.job AS
 SELECT t.id,
    COALESCE(t.token, (0)::bigint) AS token,
    r.dag_id,
    COALESCE(r.private_file, d.file) AS file,
    r.run_id,
    t.name,
    t.try_number,
    triggerer.epoch(r.logical_date) AS logical_date,
    triggerer.epoch(r.interval_start) AS interval_start,
        CASE
            WHEN (octet_length(r.conf) < 2000) THEN r.conf
            ELSE NULL::text
        END AS conf,
    (r.events IS NOT NULL) AS has_events,
    triggerer.epoch(COALESCE(t.first_started, now())) AS first_started,
    (triggerer.epoch(t.first_started) + g.timeout) AS deadline,
    (triggerer.epoch(t.try_started) + g.execution_timeout) AS try_deadline,
        CASE
            WHEN t.woken THEN (((t.trail[(cardinality(t.trail) - 1)] / 16))::double precision / (1000)::double precision)
            ELSE (0)::double precision
        END AS woken_at,
    t.method,
    t.kwargs,
    t.event,
    t.memory,
    (NOT (t.try_started IS DISTINCT FROM t.since)) AS first_step,
    t.waits
   FROM (((triggerer.task t
     JOIN triggerer.run r ON ((r.id = triggerer.run_of(t.id))))
     JOIN triggerer.graph_task g ON (((g.graph = t.graph) AND (g."position" = triggerer.position_of(t.id)))))
     LEFT JOIN triggerer.dag d ON ((d.dag_id = r.dag_id)));
CREATE FUNCTION triggerer.exchange(node_id text, node_session bigint, from_waits triggerer.outcome[], from_tasks triggerer.outcome[], deferrals triggerer.deferral[], want integer) RETURNS SETOF triggerer.job
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare me node := enter(node_id, node_session); batch record; ids bigint[];
begin
    if from_tasks <> '{}' then
        for batch in
            select o.kind, array_agg(o) as outcomes from unnest(from_tasks) o
            join task t on t.id = o.id and t.token = o.token and t.state = 'running' group by o.kind
        loop
            if batch.kind in ('failed', 'skipped', 'error') then
                perform queue_callbacks(array_agg(id), 'kill', kill) from unnest(batch.outcomes) join task t using (id)
                where kill is not null and t.method is null group by kill;
            end if;
            perform settle(batch.kind, batch.outcomes);
        end loop;
    end if;
    if cardinality(deferrals) > 0 then perform defer_tasks(deferrals); end if;
    if from_waits <> '{}' then
        -- A change of state goes first, while its wait is still held.
        for batch in select o.kind, array_agg(o) as outcomes from unnest(from_waits) o group by 1 order by o.kind <> 'progress'
        loop
            perform settle_waits(batch.kind, batch.outcomes);
        end loop;
    end if;
    if want > 0 then ids := claim(me, want); end if;
    if cardinality(from_waits) + cardinality(from_tasks) + cardinality(deferrals) > 0 then
        perform hint('tasks') where exists (select from node where id <> node_id and 'worker' = any(roles))
            and (select true from task where state = 'queued' order by (case when holds then '' else pool end) limit 1);
    end if;
    if ids is not null then return query select * from job where id = any(ids); end if;
end $$;
CREATE FUNCTION triggerer.exchange_callbacks(node_id text, node_session bigint, outcomes triggerer.outcome[], want integer) RETURNS TABLE(id bigint, token bigint, kind text, try_number integer, task_state text, detail text, spec bytea, memory text, about triggerer.job)
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
declare me node := enter(node_id, node_session);
begin
    update callback c set node = null, token = null, due_at = now() + interval '2 seconds',
        crashes = c.crashes + (o.kind = 'crashed')::int
    from unnest(outcomes) o where c.id = o.id and c.token = o.token and (
        o.kind = 'crashed' and c.crashes < 3
        or o.kind = 'missing' and c.created_at + make_interval(secs => o.value::float8) > now());
    delete from callback c using unnest(outcomes) o where c.id = o.id and c.token = o.token;
    return query with claimed as (
        update callback set node = node_id, token = nextval('claim_token') where id = any(array(
            select id from callback where node is null and queue = any(me.queues) and due_at <= now()
            order by due_at, id limit want))
        returning *
    )
    select c.id, c.token, c.kind, c.try_number, c.task_state::text, c.detail, c.spec, c.memory, j
    from claimed c join job j on j.id = c.task order by c.id;
end $$;
CREATE FUNCTION triggerer.fair_share(me triggerer.node, more bigint) RETURNS integer
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return (select ceil((sum(running_triggers) + more)::float8 / count(*)) from sharing_with(me));
end $$;
CREATE FUNCTION triggerer.find_runs(dag_name text, wanted triggerer.run_state, before_date timestamp with time zone, before_id bigint, most integer) RETURNS SETOF triggerer.run
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    if wanted is null or wanted = 'success' then
        return query
        (select * from run where dag_name is null and id < before_id and (wanted is null or state = wanted)
         order by id desc limit most)
        union all
        (select * from run where dag_id = dag_name and logical_date <= before_date
            and (logical_date, id) < (before_date, before_id) and (wanted is null or state = wanted)
         order by logical_date desc, id desc limit most);
        return;
    end if;
    return query
    select r.* from (
        select id, case when dag_name is not null then logical_date else before_date end as date from (
            select id, dag_id, state, logical_date from run where wanted < 'success' and state in ('queued', 'running')
            union all
            select id, dag_id, state, logical_date from run where wanted > 'success' and state in ('failed', 'cancelled')
            offset 0) candidates
        where state = wanted and (dag_name is null and id < before_id
                                  or dag_id = dag_name and (logical_date, id) < (before_date, before_id))
        order by 2 desc, 1 desc limit most) page
    join run r using (id) order by page.date desc, page.id desc;
end $$;
CREATE FUNCTION triggerer.find_waits(after bigint, most integer, dag_name text, run_name text, task_name text, search text, kind text, node_id text, how text) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare ids bigint[] := '{}'; batch bigint[]; runs bigint[]; others bigint[]; named int[]; searched int[];
    place int := 1; step int := most; live text[] := live_node_ids();
begin
    if coalesce(dag_name, run_name, task_name, search) is not null then
        if task_name is not null then named := array(select graph from graph_task where name = task_name); end if;
        if search is not null then
            searched := array(select distinct graph from graph_task where strpos(lower(name), search) > 0);
        end if;
        runs := array(
            select id from (
                select id, graph, dag_id, run_id from run where dag_name is null and state in ('queued', 'running')
                union all
                select id, graph, dag_id, run_id from run where dag_id = dag_name and state in ('queued', 'running')
                offset 0) r
            where id >= run_of(after) and (run_name is null or run_id = run_name) and (named is null or graph = any(named))
                and (search is null or graph = any(searched) or strpos(lower(dag_id || ' ' || run_id), search) > 0)
            order by id);
    end if;
    if runs is null or coalesce(kind, node_id, nullif(how, 'waiting')) is not null then others := on_workers(); end if;
    -- Candidates come in growing batches, from the filter that is likely to leave fewest; the view then decides.
    loop
        if others is null then
            batch := array(
                select t.id from unnest(runs[place:place + step - 1]) r, lateral (
                    select id from task where id between greatest(first_task(r), after + 1) and last_task(r)
                        and not has_ended(state) and state <> 'pending' and (task_name is null or name = task_name)
                    order by id limit step) t
                order by t.id limit step);
            -- A full batch may have stopped in the middle of a run.
            place := case when cardinality(batch) = step then width_bucket(run_of(batch[step]), runs) else place + step end;
            exit when batch = '{}' and place > cardinality(runs);
        else
            batch := array(
                select id from (
                    (select id from trigger
                     where how is distinct from 'faulted' and id > after and (kind is null or classpath = kind)
                        and (node_id is null or node = node_id)
                        and (how is distinct from 'unowned' or node is null and (start_at <= now() or missing_since is not null)
                             or node <> all(live))
                        and (runs is null or runs[width_bucket(run_of(id), runs)] = run_of(id))
                     order by id limit step)
                    union
                    (select task from check_log where how = 'faulted' and faulted and task > after
                        and (runs is null or runs[width_bucket(run_of(task), runs)] = run_of(task))
                     order by task limit step)
                    union
                    select id from unnest(others) id
                    where id > after and (runs is null or runs[width_bucket(run_of(id), runs)] = run_of(id))) found_ones
                order by id limit step);
            exit when batch = '{}';
        end if;
        ids := ids || array(
            select w.id from wait w join run r on r.id = run_of(w.id)
            where w.id = any(batch) and (kind is null or w.trigger = kind) and (node_id is null or w.node = node_id)
                and (how is null or w.condition = how) and (task_name is null or w.name = task_name)
                and (search is null or strpos(lower(r.dag_id || ' ' || r.run_id), search) > 0
                     or strpos(lower(w.name), search) > 0)
            order by w.id);
        exit when cardinality(ids) >= most;
        after := coalesce(batch[cardinality(batch)], after);
        step := least(step * 2, 4000);
    end loop;
    return ids[:most];
end $$;
CREATE FUNCTION triggerer.finish(ends triggerer.outcome[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    upstream bigint[];
    special bigint[];
    downstream_ids bigint[];
    ended_runs bigint[];
    dag_ids text[];
    followed boolean;
begin
    while ends is not null loop
        with done as (
            update task t set state = o.kind::task_state, result = o.value, error = o.error,
                event_token = case when o.token <> t.token then o.token else t.event_token end,
                since = now(), trail = stamp(t.trail, o.kind::task_state), holds = false, woken = false, due_at = null,
                method = null, kwargs = null, event = null, memory = null
            from unnest(ends) o, graph_task g
            where t.id = o.id and g.graph = t.graph and g.position = position_of(t.id)
            returning t.id, t.state, g.downstream = '{}' as leaf, g.callbacks <> '{}' or g.outlets <> '{}' as special
        ), per_run as (
            -- As in Airflow, the tasks with no downstream decide a run's state.
            select run_of(id) as run, count(*) as ended, bool_or(leaf and state in ('failed', 'upstream_failed')) as failed,
                bool_or(leaf and state = 'cancelled') as cancelled
            from done group by 1
        ), counted as (
            update run r set (unfinished, verdict, state, ended_at) = (
                select left_over, verdict, case when left_over = 0 then verdict else r.state end,
                    case when left_over = 0 then now() end
                from (select r.unfinished - p.ended as left_over, greatest(r.verdict,
                    case when p.failed then 'failed'::run_state when p.cancelled then 'cancelled' end) as verdict) n)
            from per_run p where r.id = p.run
            returning r.id, r.dag_id, r.unfinished = 0 as ended
        )
        select array_agg(id) filter (where not leaf), array_agg(id) filter (where done.special),
            (select array_agg(id) from counted where ended), (select array_agg(distinct dag_id) from counted)
        into upstream, special, ended_runs, dag_ids from done;

        if special is not null then perform after_tasks_end(special); end if;
        if ended_runs is not null then perform after_runs_end(ended_runs, dag_ids); end if;
        perform hint('topic:dag:' || dag_id) from watched_dag where dag_id = any(dag_ids);
        exit when upstream is null;

        with tally as (
            select first_task(run_of(t.id)) + d as id, count(*) filter (where t.state = 'success') as ok,
                count(*) filter (where t.state = 'skipped') as skipped, count(*) as ended
            from task t join graph_task g on g.graph = t.graph and g.position = position_of(t.id), unnest(g.downstream) d
            where t.id = any(upstream) group by 1
        ), told as (
            update task t set up_success = up_success + ok, up_skipped = up_skipped + skipped,
                up_failed = up_failed + ended - ok - skipped
            from tally where t.id = tally.id and t.state = 'pending' returning t.id
        )
        select array_agg(id) into downstream_ids from told;
        ends := judge(downstream_ids);
    end loop;
end $$;
CREATE FUNCTION triggerer.fire_assets() RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare d dag; room int; through bigint; more boolean := false;
begin
    for d in
        select * from dag where present and dag_id = any(array(
            select dag_id from subscription s
            where exists (select from asset_event e where e.asset = s.asset and e.id > s.delivered)))
    loop
        -- A DAG that can only go on waiting is passed over without the lock.
        continue when condition_met_at(d) is null or d.gathering and room_for_new_runs(d) <= 0;
        perform lock_state();
        select * into d from dag where dag_id = d.dag_id and present;
        continue when not found;
        room := room_for_new_runs(d);
        for made in 0..100 loop  -- Bounded, so that the lock is not held for long.
            through := condition_met_at(d);
            exit when through is null or made >= least(room, 100);
            perform deliver_events(d.dag_id, case when d.gathering then 1::bigint << 62 else through end);
        end loop;
        more := more or through is not null and room > 100;
        update dag set gathering = not gathering
        where dag_id = d.dag_id and gathering <> (through is not null and (gathering or room <= 100));
    end loop;
    return more;
end $$;
CREATE FUNCTION triggerer.fire_schedule(dag_name text, read_schedule text, read_last timestamp with time zone, run_ids text[], dates timestamp with time zone[], starts timestamp with time zone[], following timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform lock_state();
    update dag set last_fired = coalesce(dates[cardinality(dates)], last_fired), next_fire = coalesce(following, 'infinity')
    where dag_id = dag_name and schedule = read_schedule and last_fired is not distinct from read_last and not paused;
    if found and run_ids <> '{}' then
        perform make_runs(dag_name, run_ids, array_fill('{}'::text, array[cardinality(run_ids)]), dates, starts, false);
    end if;
end $$;
CREATE FUNCTION triggerer.first_task(run bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN (run << 20);
CREATE FUNCTION triggerer.hand_over(node_id text, node_session bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform enter(node_id, node_session);
    update node set draining = true, running_triggers = 0 where id = node_id;
    perform release_waits(array(select id from trigger where node = node_id));
end $$;
CREATE FUNCTION triggerer.has_ended(state triggerer.task_state) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (state >= 'success'::triggerer.task_state);
CREATE FUNCTION triggerer.has_vanished(other triggerer.node) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    if other.lapsed or other.connections is null or other.heartbeat_at > now() - other.lease / 4 then return false; end if;
    return bool_and(application_name is distinct from other.connections
        and (pid <> pg_backend_pid() or coalesce(backend_start < now() - other.lease, false))) from pg_stat_activity;
end $$;
CREATE FUNCTION triggerer.heartbeat(node_id text, node_session bigint, tasks integer, triggers integer, is_loading boolean, is_draining boolean, OUT clock double precision, OUT valid boolean, OUT has_notices boolean, OUT surplus integer, OUT active_key text, OUT schedulers text[], OUT sweep_due boolean) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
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
    sweep_due := exists (select from node n where has_vanished(n));
end $$;
CREATE FUNCTION triggerer.hint(what text) RETURNS void
    LANGUAGE sql
    RETURN pg_notify('triggerer'::text, what);
CREATE FUNCTION triggerer.holds_claim(t triggerer.task, claim bigint) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    select t.state in ('running', 'deferred')
        and (t.token = claim or claim is not distinct from (select token from triggerer.trigger where id = t.id))
$$;
CREATE FUNCTION triggerer.in_scope(me triggerer.node, queue text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN ((me).run IS NULL) THEN (queue !~~ 'run:%'::text) ELSE (queue = (me).queues[1]) END;
CREATE FUNCTION triggerer.interrupt(ids bigint[], reason text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    insert into notice select node, 'revoke', token from task where id = any(ids) and state = 'running';
    perform queue_callbacks(array(
        select id from task where id = any(ids) and state in ('running', 'up_for_reschedule') and method is null), 'kill', reason);
    perform kill_waits(ids, reason);
    perform hint('tasks');
end $$;
CREATE FUNCTION triggerer.judge(ids bigint[]) RETURNS triggerer.outcome[]
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare ends outcome[];
begin
    with judged as materialized (
        select t.id, rule_verdict(g.trigger_rule, g.upstreams, t.up_success, t.up_failed, t.up_skipped) as verdict
        from task t join graph_task g on g.graph = t.graph and g.position = position_of(t.id)
        where t.id = any(ids) and t.state = 'pending'
    ), queued as (
        update task t set state = 'queued', since = now(), trail = stamp(trail, 'queued')
        from judged j where t.id = j.id and j.verdict = 'ready'
    )
    select array_agg(outcome(id, verdict)) into ends from judged where verdict <> 'ready';
    return ends;
end $$;
CREATE FUNCTION triggerer.judge_run(run_key bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION triggerer.keep_parts(task_id bigint, claim bigint, found_so_far text) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform from task where id = task_id for no key update;
    update task t set memory = found_so_far where id = task_id and holds_claim(t, claim);
    return found;
end $$;
CREATE TABLE triggerer.pool (
    name text NOT NULL COLLATE pg_catalog."C",
    slots integer NOT NULL,
    include_deferred boolean DEFAULT false NOT NULL,
    CONSTRAINT pool_has_slots CHECK ((slots > 0))
);
CREATE FUNCTION triggerer.keeps_slot(pool_name text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN COALESCE((SELECT pool.include_deferred FROM triggerer.pool WHERE (pool.name = keeps_slot.pool_name)), false);
CREATE FUNCTION triggerer.kill_waits(ids bigint[], reason text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    with gone as (delete from trigger where id = any(ids) returning *),
    told as (insert into notice select node, 'revoke', token from gone where node is not null)
    insert into callback (task, kind, try_number, task_state, detail, spec, queue)
    select w.id, 'kill', t.try_number, t.state, reason, w.spec, w.queue from gone w join task t using (id)
    where w.has_on_kill;
    if found then perform hint('callbacks'); end if;
    perform hint('notices');
end $$;
CREATE FUNCTION triggerer.last_task(run bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN ((run << 20) + 1048575);
CREATE FUNCTION triggerer.leave_parcels(source_id text, served integer[], keys text[], bodies text[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    if not exists (select from watcher where source = source_id and id <> all(served)) then return; end if;
    perform pg_advisory_xact_lock(8794, hashtext(source_id));
    insert into parcel (watcher, key, source, body)
    select w.id, m.key, source_id, m.body from unnest(keys, bodies) with ordinality m(key, body, arrival), watcher w
    where w.source = source_id and w.id <> all(served) order by m.arrival
    on conflict (watcher, key) do update set source = excluded.source, body = excluded.body;
    perform hint('topic:parcel:' || source_id);
end $$;
CREATE FUNCTION triggerer.live_node_ids() RETURNS text[]
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return array(select id from node where heartbeat_at > now() - lease);
end $$;
CREATE FUNCTION triggerer.lock_state() RETURNS void
    LANGUAGE sql
    RETURN pg_advisory_xact_lock(8793, 1);
CREATE FUNCTION triggerer.make_runs(dag_name text, run_ids text[], confs text[], logical_dates timestamp with time zone[], interval_starts timestamp with time zone[], manual boolean, own_graph integer DEFAULT NULL::integer, own_file text DEFAULT NULL::text, event_ids bigint[] DEFAULT NULL::bigint[]) RETURNS text[]
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare d dag; at_once boolean; made text[];
begin
    perform lock_state();
    select * into d from dag where dag_id = dag_name;
    at_once := own_file is not null or manual and not d.paused and d.max_active_runs is null;
    with runs as (
        insert into run (dag_id, run_id, conf, logical_date, interval_start, graph, unfinished, state, started_at, by_hand,
                         private_file, events)
        select dag_name, n.run_id, n.conf, coalesce(n.logical_date, now()), coalesce(n.interval_start, n.logical_date, now()),
            g.id, g.size, case when at_once then 'running' else 'queued' end::run_state, case when at_once then now() end,
            manual, own_file, event_ids
        from graph g, unnest(run_ids, confs, logical_dates, interval_starts) n(run_id, conf, logical_date, interval_start)
        where g.id = coalesce(own_graph, d.graph)
        on conflict (dag_id, run_id) do nothing
        returning id, run_id
    ), shape as materialized (
        select g.*, case when at_once and rule_verdict(trigger_rule, upstreams, 0, 0, 0) = 'ready' then 'queued'
            else 'pending' end::task_state as state
        from graph_task g where graph = coalesce(own_graph, d.graph)
    ), tasks as (
        insert into task (id, graph, name, state, trail, priority, pool, pool_slots, queue)
        select first_task(r.id) + s.position, s.graph, s.name, s.state, stamp('{}', s.state), s.priority, s.pool,
            s.pool_slots, case when own_file is null then s.queue else 'run:' || r.id end
        from runs r, shape s
    )
    select coalesce(array_agg(run_id), '{}') into made from runs;
    if at_once then perform hint('tasks'); else perform admit_runs(dag_name); end if;
    return made;
end $$;
CREATE FUNCTION triggerer.mark_tasks(ids bigint[], new_state triggerer.task_state) RETURNS integer
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION triggerer.missing_from(since timestamp with time zone, refused_at timestamp with time zone, patience double precision) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    RETURN COALESCE(CASE WHEN (refused_at > (now() - make_interval(secs => LEAST((60)::double precision, GREATEST((patience / (2)::double precision), (10)::double precision))))) THEN since ELSE NULL::timestamp with time zone END, now());
CREATE FUNCTION triggerer.nudge(ids bigint[], what text) RETURNS bigint[]
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION triggerer.on_workers() RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return array(select id from task where due_at is not null and state = 'up_for_reschedule'
                 union all select id from task where holds and state = 'running');
end $$;
CREATE FUNCTION triggerer.outcome(id bigint, kind text, error text DEFAULT NULL::text) RETURNS triggerer.outcome
    LANGUAGE sql IMMUTABLE
    RETURN ROW(id, NULL::bigint, kind, NULL::text, error, NULL::double precision, NULL::text, NULL::text, NULL::boolean)::triggerer.outcome;
CREATE FUNCTION triggerer.prune(retention interval) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare cutoff timestamptz := now() - retention; unused int[];
begin
    if prune_runs(cutoff) then return true; end if;
    if prune_events(cutoff) then return true; end if;
    delete from signal where id = any(array(
        select id from (select id, sent_at from signal order by id limit 2000) oldest
        where sent_at < least(cutoff, now() - signal_lifetime())));
    if found then return true; end if;
    -- No SQS queue would have kept a message longer for a watcher that does not run.
    delete from parcel where (watcher, key) in (
        select watcher, key from parcel where left_at < now() - interval '14 days' limit 2000 for update skip locked);
    if found then return true; end if;

    cutoff := least(cutoff, now() - interval '1 hour');
    delete from watcher where digest is null and changed_at < cutoff;
    unused := array(select id from graph where used_at < cutoff except select graph from dag);
    if unused <> '{}' then
        unused := array(select unnest(unused) except select graph from dag except select graph from run limit 100);
    end if;
    perform prune_abandoned(least(cutoff, now() - interval '1 day'));
    if unused = '{}' then return false; end if;
    perform lock_state();
    delete from graph where id = any(unused) and used_at < cutoff;
    return found;
end $$;
CREATE FUNCTION triggerer.prune_abandoned(cutoff timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare old bigint[];
begin
    old := array(select id from run where state = 'running' and private_file is not null and created_at < cutoff);
    if old = '{}' and not exists (select from callback where node is null and created_at < cutoff) then return; end if;
    perform lock_state();
    perform cancel_run(key) from unnest(old) key
    where not exists (select from node where run = key)
        and not exists (select from task where id between first_task(key) and last_task(key) and since >= cutoff);
    delete from callback where node is null and created_at < cutoff;
end $$;
CREATE FUNCTION triggerer.prune_events(cutoff timestamp with time zone) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare young bigint; old bigint[];
begin
    young := coalesce((select id from asset_event where at >= cutoff order by id limit 1), 1::bigint << 62);
    if not exists (select from asset_event where id < young) then return false; end if;
    with used as materialized (select unnest(events) as id from run where events[1] < young)
    select array(
        (select id from asset_event e where id < young and seen_at < cutoff and not exists (
            select from subscription s join dag d using (dag_id)
            where s.asset = e.asset and s.delivered < e.id and (d.present or d.updated_at >= cutoff))
         order by id limit 2000 + (select count(*) from used))
        except select id from used limit 2000)
    into old;
    if old = '{}' then return false; end if;
    perform lock_state();
    delete from asset_event where id = any(old) and seen_at < cutoff;
    return found;
end $$;
CREATE FUNCTION triggerer.prune_runs(cutoff timestamp with time zone) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare old bigint[];
begin
    old := array(
        select id from (
            select r.id, sum(g.size) over (order by r.id) - g.size as tasks_before from (
                select id, graph, ended_at from run r
                where created_at >= cutoff or ended_at < cutoff
                    and not exists (select from callback where task between first_task(r.id) and last_task(r.id))
                order by id limit 500) r
            join graph g on g.id = r.graph where r.ended_at < cutoff) counted
        where tasks_before < 2000);
    if old = '{}' then return false; end if;
    perform lock_state();
    with doomed as (
        delete from run r where id = any(old) and ended_at < cutoff
            and not exists (select from callback where task between first_task(r.id) and last_task(r.id))
        returning first_task(id) as low, last_task(id) as high
    ), tasks as (delete from task using doomed where id between low and high),
        xcoms as (delete from xcom using doomed where task between low and high),
        logs as (delete from attempt using doomed where task between low and high)
    delete from check_log using doomed where task between low and high;
    return true;
end $$;
CREATE FUNCTION triggerer.publish_dags(outlines json) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform lock_state();
    insert into dag as old (dag_id, file, graph, paused, description, tags, timezone, schedule, assets, max_active_runs)
    select dag_id, file, save_graph(digest, callbacks, tasks), paused, description, tags, timezone, schedule, assets,
        max_active_runs
    from json_to_recordset(outlines) o(dag_id text, file text, digest text, callbacks text[], tasks json, paused boolean,
        description text, tags text[], timezone text, schedule text, assets jsonb, max_active_runs int)
    on conflict (dag_id) do update set file = excluded.file, graph = excluded.graph, present = true,
        description = excluded.description, tags = excluded.tags, timezone = excluded.timezone,
        schedule = excluded.schedule, assets = excluded.assets, max_active_runs = excluded.max_active_runs,
        next_fire = case when old.schedule = excluded.schedule then old.next_fire end, updated_at = now();
    perform admit_runs(o->>'dag_id') from json_array_elements(outlines) o;
    -- A DAG hears of an asset's events from the time that it first names the asset.
    insert into subscription
    select distinct d.dag_id, asset, (select coalesce(max(id), 0) from asset_event)
    from dag d, jsonb_array_elements(d.assets) alternative, jsonb_array_elements_text(alternative) asset
    on conflict do nothing;
    delete from subscription s using dag d
    where d.dag_id = s.dag_id and not coalesce(d.assets @> jsonb_build_array(jsonb_build_array(s.asset)), false);
    perform hint('schedule');
end $$;
CREATE FUNCTION triggerer.publish_folder(dag_ids text[], unread_files text[], broken_files text[], errors text[], assets text[], names text[], digests text[], queues text[], classpaths text[], abouts bytea[], specs bytea[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare stale bigint[]; unknown_files text[] := unread_files || broken_files;
begin
    perform lock_state();
    update dag set present = false, updated_at = now() where present and dag_id <> all(dag_ids) and file <> all(unknown_files);
    delete from import_error where file <> all(unknown_files);
    insert into import_error as old (file, error) select * from unnest(broken_files, errors)
    on conflict (file) do update set error = excluded.error, since = now() where old.error <> excluded.error;

    insert into watcher (asset, name) select * from unnest(assets, names) except select asset, name from watcher;
    with wanted as (
        select w.id, (select digest from unnest(assets, names, digests) n(asset, name, digest)
                      where (n.asset, n.name) = (w.asset, w.name)) as digest
        from watcher w
    ), changed as (
        update watcher w set digest = n.digest, changed_at = now(), error = null, failures = 0 from wanted n
        where w.id = n.id and w.digest is distinct from n.digest and (n.digest is not null or not exists (
            select from subscription s join dag d using (dag_id) where s.asset = w.asset and d.file = any(unknown_files)))
        returning w.id
    )
    select array_agg(-id) into stale from changed;
    perform kill_waits(stale, 'unused');
    -- A file that is still being read may want the same events, and would miss those of a watcher that started now.
    if unread_files <> '{}' then return; end if;
    insert into trigger (id, start_at, queue, classpath, about, spec)
    select -w.id, now(), n.queue, n.classpath, n.about, n.spec
    from unnest(assets, names, queues, classpaths, abouts, specs) n(asset, name, queue, classpath, about, spec)
    join watcher w using (asset, name)
    on conflict (id) do nothing;
    if found then perform hint('waits'); end if;
end $$;
CREATE FUNCTION triggerer.pull(asker bigint, names text[], xcom_key text) RETURNS TABLE(name text, value text)
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    if names is null then
        return query select t.name::text, coalesce(x.value, case when xcom_key = 'return_value' then t.result end)
        from task t left join xcom x on x.task = t.id and x.key = xcom_key
        where t.id between first_task(run_of(asker)) and last_task(run_of(asker)) order by coalesce(x.pushed_at, t.since);
    else
        return query select t.name::text, coalesce(x.value, case when xcom_key = 'return_value' then t.result end)
        from graph_task g join task t on t.id = first_task(run_of(asker)) + g.position
        left join xcom x on x.task = t.id and x.key = xcom_key
        where g.graph = (select graph from task where id = asker) and g.name = any(names);
    end if;
end $$;
CREATE FUNCTION triggerer.put_back(outcomes triggerer.outcome[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    update task t set (state, trail) = (
            select next, stamp(t.trail, next)
            from (select case when o.due is null then 'queued' else 'up_for_reschedule' end::task_state as next) n),
        since = now(), due_at = to_timestamp(o.due), holds = keeps_slot(t.pool), memory = coalesce(o.memory, t.memory),
        error = o.error, crashes = t.crashes + (o.kind = 'crashed')::int,
        refused_at = case when o.kind = 'missing' then now() end,
        missing_since = case when o.kind = 'missing' then missing_from(t.missing_since, t.refused_at, o.value::float8) end
    from unnest(outcomes) o where t.id = o.id;
    perform hint('due');
end $$;
CREATE FUNCTION triggerer.queue_callbacks(ids bigint[], what text, reason text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    insert into callback (task, kind, try_number, task_state, detail, queue, memory)
    select t.id, what, t.try_number, t.state, coalesce(reason, t.error), t.queue, case when what = 'kill' then t.memory end
    from task t join graph_task g on g.graph = t.graph and g.position = position_of(t.id)
    where t.id = any(ids) and what = any(g.callbacks);
    if found then perform hint('callbacks'); end if;
end $$;
CREATE FUNCTION triggerer.read_parcels(source_id text, watchers integer[]) RETURNS TABLE(body text, addressees integer[])
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
begin
    return query select (select body from parcel where watcher = m.addressees[1] and key = m.key), m.addressees from (
        select p.key, min(p.id) as id, array_agg(w) as addressees from unnest(watchers) w, lateral (
            select id, key from parcel where watcher = w and source = source_id order by id limit 50) p
        group by p.key order by 2 limit 50) m
    order by m.id;
end $$;
CREATE FUNCTION triggerer.rejoin(about jsonb, known bigint[], OUT new_session bigint, OUT kept bigint[]) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare me node := jsonb_populate_record(null::node, about);
begin
    perform lock_state();
    new_session := nextval('claim_token');
    insert into node (id, session, host, pid, version, roles, queues, run, slots, capacity, key_ids, lease, connections,
        loading)
    values (me.id, new_session, me.host, me.pid, me.version, me.roles, me.queues, me.run, me.slots, me.capacity,
            me.key_ids, me.lease, me.connections, me.loading)
    on conflict (id) do update set session = new_session, lapsed = false, heartbeat_at = now(), steady_since = now();
    delete from notice where node = me.id;
    perform settle('returned', array_agg(outcome(id, 'returned'))), hint('tasks') from task
    where holds and state = 'running' and node = me.id and token not in (select unnest(known)) having count(*) > 0;
    perform release_waits(array(select id from trigger where node = me.id and token = any(array(
        select token from trigger where node = me.id except select unnest(known)))));
    update callback set node = null, token = null where node = me.id and token <> all(known);
    kept := array(
        select token from task where holds and state = 'running' and node = me.id
        union all select token from trigger where node = me.id
        union all select token from callback where node = me.id);
end $$;
CREATE FUNCTION triggerer.release_waits(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    update trigger set node = null, token = null, unowned_at = now() where id = any(ids);
    if found then perform hint('waits'); end if;
end $$;
CREATE FUNCTION triggerer.reopen(run_key bigint, ids bigint[], with_downstream boolean, reason text) RETURNS bigint[]
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION triggerer.reseal(places text[], ids bigint[], olds bytea[], specs bytea[], abouts bytea[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform lock_state();
    update trigger w set spec = n.spec, about = n.about
    from unnest(places, ids, olds, specs, abouts) n(place, id, old, spec, about)
    where n.place = 'trigger' and w.id = n.id and w.spec = n.old;
    update callback c set spec = n.spec from unnest(places, ids, specs) n(place, id, spec)
    where n.place = 'callback' and c.id = n.id;
end $$;
CREATE FUNCTION triggerer.retire_node(node_id text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform lock_state();
    perform release_waits(array(select id from trigger where node = node_id));
    perform settle('lost', array_agg(outcome(id, 'lost', format('the worker %s was lost while it ran the task', node_id))))
    from task where holds and state = 'running' and node = node_id having count(*) > 0;
    update callback set node = null, token = null where node = node_id;
    delete from notice where node = node_id;
    delete from node where id = node_id;
    perform hint('tasks'), hint('callbacks');
end $$;
CREATE FUNCTION triggerer.retry_or_fail(outcomes triggerer.outcome[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare retried bigint[]; spent outcome[];
begin
    with judged as materialized (
        select o.id, restart, o.error, o.memory, t.try_number,
            t.try_number - t.tries_before <= g.retries and coalesce(deadline > now(), true) as again,
            least(deadline, now() + make_interval(secs => retry_pause(
                g.retry_delay, g.retry_factor, g.max_retry_delay, t.try_number - t.tries_before))) as due_at,
            -- A combined sensor's parts that have passed are not checked again, so what they pushed must stay.
            g.timeout is not null and strpos(coalesce(o.memory, t.memory, ''), E'\n') > 0 as has_parts
        from unnest(outcomes) o join task t on t.id = o.id
        join graph_task g on g.graph = t.graph and g.position = position_of(t.id),
        lateral (select o.kind = 'error' and (t.acked and t.event is not null and g.timeout is not null) is not true as restart) r,
        lateral (select case when restart or t.method is null then sensor_deadline(t.first_started, g.timeout) end as deadline) d
    ), waiting as (
        update task t set state = 'up_for_retry', since = now(), trail = stamp(trail, 'up_for_retry'), due_at = j.due_at,
            error = j.error, holds = t.holds and keeps_slot(t.pool), woken = false, try_started = null, crashes = 0,
            missing_since = null, memory = coalesce(j.memory, t.memory),
            method = case when not restart then t.method end, kwargs = case when not restart then t.kwargs end,
            event = case when not restart then t.event end
        from judged j where t.id = j.id and j.again
    ), recorded as (
        insert into attempt (task, try_number, error) select id, try_number, error from judged where again
        on conflict (task, try_number) do update set error = excluded.error
    ), forgotten as (
        delete from xcom x using judged j where x.task = j.id and j.again and j.restart and not j.has_parts
    )
    select array_agg(id) filter (where again), array_agg(outcome(id, 'failed', error)) filter (where not again)
    into retried, spent from judged;
    if retried is not null then
        perform queue_callbacks(retried, 'retry');
        perform hint('due');
    end if;
    perform finish(spent);
end $$;
CREATE FUNCTION triggerer.retry_pause(delay double precision, factor double precision, most double precision, tries integer) RETURNS double precision
    LANGUAGE sql IMMUTABLE
    RETURN LEAST((delay * (LEAST(factor, ('10000'::numeric)::double precision) ^ (LEAST((tries - 1), 60))::double precision)), most);
CREATE FUNCTION triggerer.room_for_firings(d triggerer.dag) RETURNS integer
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare latest run;
begin
    if not exists (select from run where dag_id = d.dag_id and state = 'queued') then return room_for_runs(d); end if;
    select * into latest from run
    where dag_id = d.dag_id and state in ('queued', 'running') and not by_hand and logical_date = d.last_fired;
    return (not found or exists (
        select from run where dag_id = d.dag_id and state = 'running' and by_hand <= (d.max_active_runs is not null)
            and id <> latest.id and started_at >= latest.started_at))::int;
end $$;
CREATE FUNCTION triggerer.room_for_new_runs(d triggerer.dag) RETURNS integer
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return case when exists (select from run where dag_id = d.dag_id and state = 'queued') then 0 else room_for_runs(d) end;
end $$;
CREATE FUNCTION triggerer.room_for_runs(d triggerer.dag) RETURNS integer
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return case when d.paused then 0 else coalesce(d.max_active_runs, 16) - (
        select count(*) from run r
        where r.dag_id = d.dag_id and r.state = 'running' and r.private_file is null
            and r.by_hand <= (d.max_active_runs is not null)) end;
end $$;
CREATE FUNCTION triggerer.rule_verdict(rule text, upstreams integer, ok integer, failed integer, skipped integer) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN ((upstreams = 0) OR (rule = 'always'::text)) THEN 'ready'::text WHEN ((failed > 0) AND (rule = ANY (ARRAY['all_success'::text, 'none_failed'::text, 'none_failed_min_one_success'::text]))) THEN 'upstream_failed'::text WHEN (((rule = 'one_success'::text) AND (ok > 0)) OR ((rule = 'one_failed'::text) AND (failed > 0)) OR ((rule = 'one_done'::text) AND ((ok + failed) > 0))) THEN 'ready'::text WHEN (((rule = 'all_failed'::text) AND ((ok + skipped) > 0)) OR ((rule = 'all_skipped'::text) AND ((ok + failed) > 0)) OR ((rule = ANY (ARRAY['none_skipped'::text, 'all_done_min_one_success'::text])) AND (skipped > 0))) THEN 'skipped'::text WHEN (((ok + failed) + skipped) < upstreams) THEN NULL::text WHEN ((rule = ANY (ARRAY['one_success'::text, 'all_done_min_one_success'::text])) AND (ok = 0) AND (failed > 0)) THEN 'upstream_failed'::text WHEN ((rule = ANY (ARRAY['one_success'::text, 'one_failed'::text, 'one_done'::text])) OR ((rule = 'all_success'::text) AND (skipped > 0)) OR ((rule = 'none_failed_min_one_success'::text) AND (ok = 0))) THEN 'skipped'::text ELSE 'ready'::text END;
CREATE FUNCTION triggerer.save_graph(graph_digest text, dag_callbacks text[], tasks json) RETURNS integer
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare saved int;
begin
    perform lock_state();
    update graph set used_at = now() where digest = graph_digest returning id into saved;
    if not found then
        insert into graph (digest, size, callbacks) values (graph_digest, json_array_length(tasks), dag_callbacks)
        returning id into saved;
        insert into graph_task
        select filled.* from json_populate_record(null::graph_task, json_build_object('graph', saved)) base,
            json_populate_recordset(base, tasks) filled;
    end if;
    return saved;
end $$;
CREATE FUNCTION triggerer.send_signal(signal_name text, signal_key text, body text) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    -- Signals commit in the order of their ids, so one number says which a reader has seen.
    perform pg_advisory_xact_lock(8793, 4);
    insert into signal (name, key, payload) values (signal_name, signal_key, body) on conflict do nothing;
    if not found then return false; end if;
    perform wake_by_signal(signal_name), hint('topic:signal:' || signal_name);
    return true;
end $$;
CREATE FUNCTION triggerer.sensor_deadline(first_started timestamp with time zone, timeout double precision) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    RETURN (first_started + make_interval(secs => timeout));
CREATE FUNCTION triggerer.set_paused(dag_name text, pause boolean) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform lock_state();
    update dag set paused = pause where dag_id = dag_name;
    if not found then return false; end if;
    perform admit_runs(dag_name), hint('schedule');
    return true;
end $$;
CREATE FUNCTION triggerer.set_pool(pool_name text, size integer, counts_deferred boolean) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION triggerer.settle(what text, outcomes triggerer.outcome[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare free outcome[]; costly outcome[];
begin
    case
    when what = 'event' then
        update task t set state = 'queued', since = now(), trail = stamp(trail, 'queued'), woken = true, event = o.value,
            acked = o.acked, event_token = o.token, memory = coalesce(o.memory, t.memory)
        from unnest(outcomes) o where t.id = o.id;
    when what in ('success', 'skipped', 'failed') then
        perform finish(outcomes);
    when what = 'error' then
        perform retry_or_fail(outcomes);
    when what in ('rescheduled', 'returned') then
        perform put_back(outcomes);
    when what = 'missing' then
        select array_agg(o) filter (where hope), array_agg(outcome(o.id, 'failed', o.error)) filter (where not hope)
        into free, costly
        from unnest(outcomes) o join task t on t.id = o.id
        join graph_task g on g.graph = t.graph and g.position = position_of(t.id),
        lateral (select missing_from(t.missing_since, t.refused_at, o.value::float8) + make_interval(secs => o.value::float8) > now()
            and (t.method is not null or coalesce(sensor_deadline(t.first_started, g.timeout) > now(), true)) as hope) h;
        perform put_back(free), finish(costly);
    when what in ('lost', 'crashed') then
        -- Checks are simply made again, unless they keep killing their own process.
        select array_agg(o) filter (where repeatable), array_agg(o) filter (where not repeatable) into free, costly
        from unnest(outcomes) o join task t on t.id = o.id
        join graph_task g on g.graph = t.graph and g.position = position_of(t.id),
        lateral (select (what = 'lost' or t.crashes < 3)
            and case when t.method is null then g.repeatable_start else g.repeatable_resume end as repeatable) r;
        perform put_back(free), retry_or_fail(costly);
    end case;
end $$;
CREATE FUNCTION triggerer.settle_waits(what text, outcomes triggerer.outcome[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare held outcome[]; hopeless outcome[];
begin
    if what in ('event', 'success') then
        with gone as (delete from trigger w using unnest(outcomes) o where w.id = o.id and w.token = o.token returning o)
        select array_agg(o) into held from gone;
        if held is not null then perform settle(what, held); end if;
        return;
    end if;
    select array_agg(o) into held from unnest(outcomes) o join trigger w on w.id = o.id and w.token = o.token;
    case
    when held is null then null;
    when what = 'progress' then
        update task t set memory = o.memory from unnest(held) o where t.id = o.id;
        update watcher w set memory = o.memory from unnest(held) o where w.id = -o.id;
    when what = 'returned' then
        perform release_waits(array(select id from unnest(held)));
    when what = 'restart' then
        with failed as (
            update watcher w set error = o.error, failed_at = now(),
                failures = case when w.failed_at > now() - interval '10 minutes' then w.failures + 1 else 1 end
            from unnest(held) o where w.id = -o.id returning o.id, w.failures
        )
        update trigger w set node = null, token = null, unowned_at = now(),
            start_at = now() + make_interval(secs => retry_pause(1, 2, 60, f.failures))
        from failed f where w.id = f.id;
    when what = 'missing' then
        with refused as (
            update trigger w set node = null, token = null, refused_by = w.node, start_at = now() + interval '1 second',
                missing_since = missing_from(w.missing_since, w.refused_at, o.value::float8), refused_at = now(),
                unowned_at = now()
            from unnest(held) o where w.id = o.id
            returning o.id, o.error, w.missing_since + make_interval(secs => o.value::float8) < now() as given_up
        ), shown as (
            update task t set error = r.error from refused r where t.id = r.id and t.error is distinct from r.error
        )
        select array_agg(outcome(id, 'failed', error)) into hopeless from refused where given_up;
        delete from trigger where id = any(array(select id from unnest(hopeless)));
        perform finish(hopeless);
    else
        delete from trigger where id = any(array(select id from unnest(held) where kill is null));
        perform kill_waits(array_agg(id), kill) from unnest(held) where kill is not null group by kill;
        perform settle(what, held);
    end case;
end $$;
CREATE FUNCTION triggerer.sharing_with(me triggerer.node) RETURNS SETOF triggerer.node
    LANGUAGE sql STABLE
    AS $$
    select * from node
    where id = me.id or 'triggerer' = any(roles) and queues = me.queues and not draining and not lapsed
        and running_triggers < capacity and heartbeat_at > now() - lease / 2
$$;
CREATE FUNCTION triggerer.signal_lifetime() RETURNS interval
    LANGUAGE sql IMMUTABLE
    RETURN '7 days'::interval;
CREATE FUNCTION triggerer.stamp(trail bigint[], state triggerer.task_state) RETURNS bigint[]
    LANGUAGE sql STABLE
    RETURN ((trail)[(cardinality(trail) - 46):] || (((((date_part('epoch'::text, now()) * (1000)::double precision))::bigint * 16) + array_position('{pending,queued,running,deferred,up_for_reschedule,up_for_retry,success,failed,skipped,upstream_failed,cancelled}'::triggerer.task_state[], state)) - 1));
CREATE FUNCTION triggerer.store_events(node_id text, node_session bigint, ids bigint[], tokens bigint[], places bigint[], keys text[], payloads text[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare held bigint[]; watchers int[];
begin
    perform enter(node_id, node_session);
    select coalesce(array_agg(token), '{}'), array_agg(-id) into held, watchers
    from trigger where id = any(ids) and token = any(tokens);
    with arrived as materialized (
        select distinct on (id, fingerprint) * from (
            select *, encode(substr(sha256(convert_to(coalesce('k' || key, token || ':' || place), 'UTF8')), 1, 16), 'hex')::uuid
                as fingerprint
            from unnest(ids, tokens, places, keys, payloads) with ordinality e(id, token, place, key, payload, arrival)
            where token = any(held)) marked
        order by id, fingerprint, arrival
    ), repeated as (
        -- A key that keeps coming is kept, at one write a minute.
        update asset_event old set seen_at = now() from arrived e
        where old.watcher = -e.id and old.fingerprint = e.fingerprint and old.seen_at < now() - interval '1 minute'
    )
    insert into asset_event (watcher, asset, fingerprint, key, payload)
    select w.id, w.asset, e.fingerprint, e.key, e.payload from arrived e join watcher w on w.id = -e.id order by e.arrival
    on conflict (watcher, fingerprint) do nothing;
    if found then
        update watcher set error = null where id = any(watchers) and error is not null;
        perform hint('schedule');
    end if;
    return held;
end $$;
CREATE FUNCTION triggerer.surplus_of(me triggerer.node) RETURNS integer
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare share int := fair_share(me, 0);
begin
    if me.running_triggers <= share * 1.1 + 1 then return 0; end if;
    return least(me.running_triggers - share, (
        select sum(greatest(least(capacity, share) - running_triggers, 0)) from sharing_with(me)));
end $$;
CREATE FUNCTION triggerer.sweep(node_id text, node_session bigint, OUT pause double precision, OUT queued boolean) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    me node := enter(node_id, node_session);
    -- Only a node that has itself been reaching the store may judge others late: an outage silences all alike.
    steady interval := case when me.heartbeat_at > now() - me.lease / 2 then now() - me.steady_since else '0' end;
    silent node;
begin
    for silent in select * from node n where least(now() - heartbeat_at, steady) > lease or has_vanished(n) loop
        if least(now() - silent.heartbeat_at, steady) > silent.lease * 3 then
            perform retire_node(silent.id);
        elsif not silent.lapsed then
            -- Waits move first, since a trigger may run twice. Tasks get longer: losing one costs a retry.
            update node set lapsed = true, running_triggers = 0, session = nextval('claim_token') where id = silent.id;
            perform release_waits(array(select id from trigger where node = silent.id));
        end if;
    end loop;
    update task set state = 'queued', since = now(), trail = stamp(trail, 'queued'), due_at = null,
        turn = (select last_task(max(id)) from run)
    where id = any(array(select id from task where due_at <= now() and in_scope(me, queue) order by due_at limit 2000));
    queued := found;
    if queued then perform hint('tasks'); end if;
    if steady > me.lease then perform sweep_overdue(me); end if;
    perform sweep_misfits(me);
    pause := epoch(least(
        (select due_at from task where due_at is not null and in_scope(me, queue) order by due_at limit 1),
        (select min(heartbeat_at + lease) from node where heartbeat_at + lease > now())
    )) - epoch(clock_timestamp());
end $$;
CREATE FUNCTION triggerer.sweep_misfits(me triggerer.node) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare misfits outcome[];
begin
    with recursive lane(name) as (
        select '' collate "C"
        union all
        select (select case when holds then '' else pool end from task
                where state = 'queued' and (case when holds then '' else pool end) > lane.name order by 1 limit 1)
        from lane where name is not null
    )
    select array_agg(outcome(id, 'failed', error)) into misfits from (
        select t.id, format('there is no pool %L; make it with `triggerer pools set %s SLOTS`', t.pool, t.pool) as error
        from lane l join task t on t.state = 'queued' and (case when holds then '' else pool end) = l.name
        where l.name <> '' and not exists (select from pool where name = l.name) and in_scope(me, t.queue)
        union all
        select t.id, format('the task needs %s slots, and the pool %L has %s; lower pool_slots, or use `triggerer pools set`',
            t.pool_slots, p.name, p.slots)
        from pool p join task t on t.state = 'queued' and t.pool_slots > 1 and t.pool = p.name and t.pool_slots > p.slots
        where not t.holds and in_scope(me, t.queue)
        limit 2000) found_ones;
    if misfits is not null then perform finish(misfits), hint('tasks'); end if;
end $$;
CREATE FUNCTION triggerer.sweep_overdue(me triggerer.node) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare batch record;
begin
    for batch in
        select w.overdue, array_agg(w.id) as ids, array_agg(outcome(w.id, w.overdue, format('%s passed while %s', w.limit_name,
            coalesce('no node could run the trigger: ' || t.error, case when w.node is null
                then 'no triggerer ran the wait; start one with `triggerer serve`, or add capacity'
                else format('node %s gave no answer', w.node) end)))) as outcomes
        from (
            select * from trigger
            where deadline < now() - interval '3 seconds' and in_scope(me, queue)
                and case when node is not null then sweep_at < now()
                    else unowned_at < now() - interval '3 seconds' or refused_at = unowned_at end
            order by deadline limit 2000) w
        join task t using (id) group by w.overdue
    loop
        perform kill_waits(batch.ids, 'timeout');
        perform settle(batch.overdue, batch.outcomes);
        perform hint('tasks');
    end loop;
end $$;
CREATE TABLE triggerer.notice (
    node text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    token bigint NOT NULL,
    CONSTRAINT notice_kind CHECK ((kind = ANY (ARRAY['revoke'::text, 'poke'::text, 'report'::text])))
);
CREATE FUNCTION triggerer.take_notices(node_id text, node_session bigint) RETURNS SETOF triggerer.notice
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    perform enter(node_id, node_session);
    return query delete from notice where node = node_id returning *;
end $$;
CREATE FUNCTION triggerer.take_signals(takers triggerer.taker[]) RETURNS TABLE(name text, payload text, tasks bigint[])
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
declare w record; taken bigint; signal_ids bigint[]; task_ids bigint[];
begin
    takers := array(select n from unnest(takers) n where exists (select from signal s where s.name = n.name));
    if cardinality(takers) = 0 then return; end if;
    perform pg_advisory_xact_lock(8793, 3);
    for w in
        select n.*, t.first_started, t.start_try,
            -- A trial with `triggerer run` must not use up the signal that the service's run needs.
            case when r.private_file is null then '' else 'run:' end || r.dag_id as dag_id
        from unnest(takers) n join task t using (id) join run r on r.id = run_of(t.id)
        where holds_claim(t, n.token) order by t.id
    loop
        select x.signal into taken from signal_receipt x
        where x.task = w.id and (x.start_try < w.start_try or x.wait = w.wait)
            and (select name from signal where id = x.signal) = w.name
        order by x.start_try < w.start_try, x.signal limit 1;
        if not found then
            select s.id into taken from signal s
            where s.name = w.name
                and s.id > coalesce((
                    select signal from (select signal from signal_receipt where task = w.id order by 1 desc offset 0) x
                    where (select name from signal where id = x.signal) = w.name limit 1), 0)
                and (s.sent_at >= w.first_started or s.sent_at > now() - signal_lifetime() and not exists (
                    select from signal_receipt x
                    where x.signal = s.id and x.dag_id = w.dag_id and run_of(x.task) <> run_of(w.id)))
            order by s.id limit 1;
            continue when not found;
        end if;
        insert into signal_receipt (signal, task, dag_id, start_try, wait)
        values (taken, w.id, w.dag_id, case when w.tentative then 0 else w.start_try end, w.wait)
        on conflict (signal, dag_id, task) do update set start_try = excluded.start_try, wait = excluded.wait
        where not w.tentative;
        signal_ids := signal_ids || taken;
        task_ids := task_ids || w.id;
    end loop;
    -- The commit of the event that follows makes the receipts durable too.
    perform set_config('synchronous_commit', 'off', true);
    return query select s.name::text, s.payload, given.tasks
    from (select id, array_agg(task) as tasks from unnest(signal_ids, task_ids) g(id, task) group by id) given
    join signal s using (id);
end $$;
CREATE FUNCTION triggerer.tend_remote_steps(node_id text, ended bigint[], new_tokens bigint[], new_tasks bigint[], ordered bigint[], new_orders text[]) RETURNS TABLE(token bigint, queue text, runner text, lost boolean, answer bytea)
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
declare me node;
begin
    select * into me from node where id = node_id for key share;
    if not found then return; end if;
    delete from remote_step where token = any(ended);
    insert into remote_step (token, task, node) select *, node_id from unnest(new_tokens, new_tasks) on conflict do nothing;
    update remote_step s set orders = array(select distinct unnest(s.orders || o.orders)),
        runner = coalesce(s.runner, case when o.orders && '{stop,give_back}' then '' end)
    from (select token, array_agg(what) as orders from unnest(ordered, new_orders) u(token, what) group by 1) o
    where s.token = o.token;
    -- As in the sweep, silence counts only while this node has itself been reaching the store.
    return query select s.token, t.queue::text, s.runner,
        me.heartbeat_at > now() - me.lease / 2 and greatest(s.heard_at, me.steady_since) < now() - me.lease * 3
            and s.heard_at is not null,
        s.answer
    from remote_step s join task t on t.id = s.task where s.node = node_id;
end $$;
CREATE VIEW triggerer.wait AS
 SELECT t.id,
    t.name,
    t.error,
    t.pool,
    t.queue,
        CASE t.state
            WHEN 'deferred'::triggerer.task_state THEN 'deferred'::text
            WHEN 'running'::triggerer.task_state THEN 'poke'::text
            ELSE 'reschedule'::text
        END AS mode,
    COALESCE(w.classpath, g.operator) AS trigger,
    w.about,
        CASE
            WHEN (t.state = 'running'::triggerer.task_state) THEN t.node
            WHEN (w.node = ANY (live.ids)) THEN w.node
            ELSE NULL::text
        END AS node,
    COALESCE(t.first_started, t.since) AS since,
        CASE
            WHEN (t.state = 'deferred'::triggerer.task_state) THEN w.deadline
            ELSE triggerer.sensor_deadline(t.first_started, g.timeout)
        END AS deadline,
    COALESCE(t.due_at, w.start_at) AS due_at,
        CASE
            WHEN
            CASE
                WHEN (w.node IS NULL) THEN ((w.start_at <= now()) OR (w.missing_since IS NOT NULL))
                ELSE (w.node <> ALL (live.ids))
            END THEN 'unowned'::text
            WHEN c.faulted THEN 'faulted'::text
            ELSE 'waiting'::text
        END AS condition,
    c.report,
    c.written_at
   FROM ((((triggerer.task t
     CROSS JOIN ( SELECT ( SELECT triggerer.live_node_ids() AS live_node_ids) AS ids) live)
     JOIN triggerer.graph_task g ON (((g.graph = t.graph) AND (g."position" = triggerer.position_of(t.id)))))
     LEFT JOIN triggerer.trigger w ON ((w.id = t.id)))
     LEFT JOIN triggerer.check_log c ON (((c.task = t.id) AND (c.written_at >= COALESCE(w.created_at, t.try_started)))))
  WHERE ((t.state = ANY (ARRAY['deferred'::triggerer.task_state, 'up_for_reschedule'::triggerer.task_state])) OR ((t.state = 'running'::triggerer.task_state) AND (g.timeout IS NOT NULL) AND (t.method IS NULL)));
CREATE FUNCTION triggerer.waits_among(ids bigint[]) RETURNS SETOF triggerer.wait
    LANGUAGE plpgsql STABLE
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return query select * from wait where id = any(ids);
end $$;
CREATE FUNCTION triggerer.wake_by_signal(signal_name text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'triggerer'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
    hashed bytea := sha256(convert_to(signal_name, 'UTF8'));
    durability text := current_setting('synchronous_commit');
    takers taker[];
    batch record;
begin
    if not exists (select from trigger where signal = hashed) then return; end if;
    perform lock_state(), hint('tasks');
    takers := array(
        select row(t.id, t.token, t.waits, false, signal_name)::taker from task t
        where id = any(array(select id from trigger where signal = hashed limit 2000)));  -- Their triggerers see to any more.
    for batch in
        with gone as (
            delete from trigger w
            using take_signals(takers) s, unnest(s.tasks) task
            where w.id = task returning w.id, w.node, w.token, w.finishes, s.payload
        ), told as (insert into notice select node, 'revoke', token from gone where node is not null)
        select kind, array_agg(row(id, null, kind, payload, null, null, null, null, null)::outcome) as outcomes
        from gone, lateral (select case when finishes then 'success' else 'event' end as kind) k group by kind
    loop
        perform settle(batch.kind, batch.outcomes);
    end loop;
    perform set_config('synchronous_commit', durability, true);  -- `take_signals` turned it off.
end $$;
CREATE TABLE triggerer.asset_event (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    watcher integer,
    fingerprint uuid,
    asset text NOT NULL COLLATE pg_catalog."C",
    key text,
    payload text NOT NULL
);
ALTER TABLE triggerer.asset_event ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME triggerer.asset_event_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE triggerer.attempt (
    task bigint NOT NULL,
    try_number integer NOT NULL,
    size bigint DEFAULT 0 NOT NULL,
    last_write bigint,
    error text,
    head text DEFAULT ''::text NOT NULL,
    tail text DEFAULT ''::text NOT NULL
);
CREATE VIEW triggerer.backlog AS
 SELECT live.queue,
    sum(live.waits) AS waits,
    sum(live.queued) AS queued_tasks,
    sum(live.running) AS running_tasks
   FROM ( SELECT trigger.queue,
            1 AS waits,
            0 AS queued,
            0 AS running
           FROM triggerer.trigger
          WHERE (trigger.start_at <= now())
        UNION ALL
         SELECT task.queue,
            0,
            1,
            0
           FROM triggerer.task
          WHERE (task.state = 'queued'::triggerer.task_state)
        UNION ALL
         SELECT task.queue,
            0,
            0,
            1
           FROM triggerer.task
          WHERE (task.holds AND (task.state = 'running'::triggerer.task_state))) live
  WHERE (live.queue !~~ 'run:%'::text)
  GROUP BY live.queue;
CREATE TABLE triggerer.callback (
    id bigint NOT NULL,
    task bigint NOT NULL,
    kind text NOT NULL,
    try_number integer NOT NULL,
    task_state triggerer.task_state NOT NULL,
    detail text,
    spec bytea,
    memory text,
    queue text NOT NULL COLLATE pg_catalog."C",
    node text COLLATE pg_catalog."C",
    token bigint,
    crashes integer DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE triggerer.callback ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME triggerer.callback_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE triggerer.claim_token
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 64;
CREATE TABLE triggerer.graph (
    id integer NOT NULL,
    digest text NOT NULL,
    size integer NOT NULL,
    callbacks text[] NOT NULL,
    used_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE triggerer.graph ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME triggerer.graph_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE triggerer.import_error (
    file text NOT NULL,
    error text NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE triggerer.migration (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE triggerer.parcel (
    watcher integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    id bigint NOT NULL,
    source text NOT NULL,
    body text NOT NULL,
    left_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE triggerer.parcel ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME triggerer.parcel_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE triggerer.remote_step (
    token bigint NOT NULL,
    task bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C",
    runner text,
    heard_at timestamp with time zone,
    orders text[] DEFAULT '{}'::text[] NOT NULL,
    answer bytea
)
WITH (fillfactor='30');
ALTER TABLE triggerer.run ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME triggerer.run_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE triggerer.secret_key (
    id text NOT NULL,
    active boolean NOT NULL
);
CREATE TABLE triggerer.signal (
    id bigint NOT NULL,
    sent_at timestamp with time zone DEFAULT now() NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C",
    payload text NOT NULL
);
ALTER TABLE triggerer.signal ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME triggerer.signal_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE triggerer.signal_receipt (
    signal bigint NOT NULL,
    task bigint NOT NULL,
    dag_id text NOT NULL COLLATE pg_catalog."C",
    start_try integer NOT NULL,
    wait integer NOT NULL
);
CREATE TABLE triggerer.subscription (
    dag_id text NOT NULL COLLATE pg_catalog."C",
    asset text NOT NULL COLLATE pg_catalog."C",
    delivered bigint NOT NULL
);
CREATE TABLE triggerer.watched_dag (
    dag_id text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE triggerer.watcher ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME triggerer.watcher_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE triggerer.watcher_item (
    watcher integer NOT NULL,
    fingerprint bigint NOT NULL
);
CREATE TABLE triggerer.xcom (
    task bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL,
    pushed_at timestamp with time zone DEFAULT now() NOT NULL
);
INSERT INTO triggerer.asset_event OVERRIDING SYSTEM VALUE VALUES
	(1, '2027-01-04 01:38:42.18375+00', '2027-01-04 01:38:42.18375+00', 1, '74bb0d2b-e2d4-ebf5-51e3-a2e0c7df472e', 'counts', NULL, '1'),
	(2, '2027-01-04 01:38:42.401072+00', '2027-01-04 01:38:42.401072+00', 1, '3c221ede-21b4-6c8a-0757-803e91d3d0a7', 'counts', NULL, '2'),
	(3, '2027-01-04 01:38:43.122321+00', '2027-01-04 01:38:43.122321+00', 2, '65e3fdf7-7887-37b6-465e-2de3a13e2619', 'signals', '5:key', '"first"');
INSERT INTO triggerer.attempt VALUES
	(15728640, 1, 16, 8654140010081279290, NULL, 'before the wait
', ''),
	(16777216, 1, 0, NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 73, in execute
    return self.load(super().execute(context))
                     ^^^^^^^^^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 75, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '', ''),
	(16777217, 1, 0, NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 84, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '', ''),
	(16777218, 1, 0, NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 73, in execute
    return self.load(super().execute(context))
                     ^^^^^^^^^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 75, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '', ''),
	(19922944, 1, 16, 7571121633593462438, NULL, 'before the wait
', ''),
	(20971520, 1, 16, 7571121633593462438, NULL, 'before the wait
', ''),
	(20971521, 1, 16, 7571121633593462438, NULL, 'before the wait
', ''),
	(22020096, 1, 8, 7571121633593462438, 'records.py:143: ZeroDivisionError: division by zero
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 143, in extract
    return 1 / (try_number - 1)
           ~~^~~~~~~~~~~~~~~~~~
ZeroDivisionError: division by zero', 'try 1 ü
', ''),
	(23068672, 1, 8, 7132899634424282342, 'records.py:143: ZeroDivisionError: division by zero
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 143, in extract
    return 1 / (try_number - 1)
           ~~^~~~~~~~~~~~~~~~~~
ZeroDivisionError: division by zero', 'try 1 ü
', ''),
	(22020096, 2, 8, 5404318947576287138, NULL, 'try 2 ü
', ''),
	(23068672, 2, 8, 1016866878621230769, NULL, 'try 2 ü
', ''),
	(15728641, 1, 16, 8393834269845240628, NULL, 'before the wait
', ''),
	(16777219, 1, 0, NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 84, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '', ''),
	(16777221, 1, 0, NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 84, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '', ''),
	(16777220, 1, 0, NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 75, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '', '');
INSERT INTO triggerer.callback OVERRIDING SYSTEM VALUE VALUES
	(1, 19922944, 'kill', 1, 'deferred', 'marked', '\xb6d68c8b178a331938fd3668c4d7dc4c6abca36bf7e7873a6a03a875b6485d354aeb921f3b71b093199e4c9e5fdcedb1e9d249ea23e1933237930a66c9a7e369331b9fb219fe7788ba9660ae74905458c5bc7968e836fe983e1cc4849edb68b63f14683151514aabb346ab698945d39b7ee140e64833753daf35a24e0ec6b119f35311f525336e2668bcf8169bee42e109d64135701ba905', NULL, 'aside', NULL, NULL, 0, '2027-01-04 01:38:46.612436+00', '2027-01-04 01:38:46.612436+00'),
	(2, 19922944, 'failure', 1, 'failed', 'marked failed', NULL, NULL, 'aside', NULL, NULL, 0, '2027-01-04 01:38:46.612436+00', '2027-01-04 01:38:46.612436+00'),
	(3, 19922944, 'dag_failure', 1, 'failed', 'marked failed', NULL, NULL, 'aside', NULL, NULL, 0, '2027-01-04 01:38:46.612436+00', '2027-01-04 01:38:46.612436+00');
INSERT INTO triggerer.check_log VALUES
	(5242882, '{"checks":1,"next_at":1799026725.5995944,"usual_seconds":0.13207507133483887,"entries":[{"reason":"/in/oldplainftp_later_deferrable.csv does not exist","fault":false,"first_at":1799026723.5995975,"last_at":1799026723.5995975,"count":1}]}', DEFAULT, '2027-01-04 01:38:43.905571+00'),
	(2097154, '{"checks":1,"next_at":1799026724.4369054,"usual_seconds":0.05330634117126465,"entries":[{"reason":"no signal ''oldwebhook_later_deferrable'' has come","fault":false,"first_at":1799026722.4369118,"last_at":1799026722.4369118,"count":1}]}', DEFAULT, '2027-01-04 01:38:43.124131+00'),
	(7340034, '{"checks":1,"next_at":1799026724.16,"usual_seconds":0.02147984504699707,"entries":[{"reason":"oldexternaltask_later_deferrable has no run with the logical date 2026-05-01T00:00:00+00:00","fault":false,"first_at":1799026723.143056,"last_at":1799026723.143056,"count":1}]}', DEFAULT, '2027-01-04 01:38:43.730452+00'),
	(7340032, '{"checks":3,"next_at":1799026727.9389791,"usual_seconds":0.0015645027160644531,"entries":[{"reason":"oldexternaltask_later_poke has no run with the logical date 2026-05-01T00:00:00+00:00","fault":false,"first_at":1799026722.8648772,"last_at":1799026725.9389837,"count":3}]}', DEFAULT, '2027-01-04 01:38:46.502008+00'),
	(5242881, '{"checks":2,"next_at":1799026727.2466216,"usual_seconds":0.0019044876098632812,"entries":[{"reason":"/in/oldplainftp_later_reschedule.csv does not exist","fault":false,"first_at":1799026723.2239127,"last_at":1799026725.246625,"count":2}]}', DEFAULT, '2027-01-04 01:38:45.246898+00'),
	(6291456, '{"checks":2,"next_at":1799026727.7019017,"usual_seconds":0.0012135505676269531,"entries":[{"reason":"no partition of sales.orders has ds=''oldhivefilter_later_poke''","fault":false,"first_at":1799026723.6934013,"last_at":1799026725.701906,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.487451+00'),
	(13631488, '{"checks":3,"next_at":1799026727.1486082,"usual_seconds":0,"entries":[{"reason":"0 of 2 are ready; passed: waiting; open: waiting","fault":false,"first_at":1799026724.0416052,"last_at":1799026724.0416052,"count":1},{"reason":"1 of 2 are ready; open: flagged.<locals>.<lambda> said no","fault":false,"first_at":1799026724.4147422,"last_at":1799026726.487219,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.488782+00'),
	(8388608, '{"checks":2,"next_at":1799026727.4191358,"usual_seconds":0.0030896663665771484,"entries":[{"reason":"look said no","fault":false,"first_at":1799026723.4122715,"last_at":1799026725.4191406,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.504501+00'),
	(5242880, '{"checks":2,"next_at":1799026727.153722,"usual_seconds":0.0015075206756591797,"entries":[{"reason":"/in/oldplainftp_later_poke.csv does not exist","fault":false,"first_at":1799026723.1455572,"last_at":1799026725.1537273,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.501168+00'),
	(2097152, '{"checks":3,"next_at":1799026728.3589807,"usual_seconds":0.0009443759918212891,"entries":[{"reason":"no signal ''oldwebhook_later_poke'' has come","fault":false,"first_at":1799026722.3054123,"last_at":1799026726.3589852,"count":3}]}', DEFAULT, '2027-01-04 01:38:46.513937+00'),
	(12582913, '{"checks":2,"next_at":1799026728.4612658,"usual_seconds":0.018793821334838867,"entries":[{"reason":"/in/oldsecureftp_later_reschedule.csv does not exist","fault":false,"first_at":1799026724.4173286,"last_at":1799026726.4612744,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.461524+00'),
	(3145730, '{"checks":0,"next_at":1799026723.5998278,"usual_seconds":0,"entries":[]}', DEFAULT, '2027-01-04 01:38:44.465397+00'),
	(6291458, '{"checks":0,"next_at":1799026723.601758,"usual_seconds":0,"entries":[]}', DEFAULT, '2027-01-04 01:38:44.465397+00'),
	(8388610, '{"checks":1,"next_at":1799026725.7301226,"usual_seconds":0.130659818649292,"entries":[{"reason":"look said no","fault":false,"first_at":1799026723.7301257,"last_at":1799026723.7301257,"count":1}]}', DEFAULT, '2027-01-04 01:38:44.465397+00'),
	(14680065, '{"checks":3,"next_at":1799026727.2879498,"usual_seconds":0.0008568763732910156,"entries":[{"reason":"Remembers.poke said no","fault":false,"first_at":1799026724.2778082,"last_at":1799026726.2879524,"count":3}]}', DEFAULT, '2027-01-04 01:38:46.288229+00'),
	(7340033, '{"checks":3,"next_at":1799026728.432555,"usual_seconds":0.0012924671173095703,"entries":[{"reason":"oldexternaltask_later_reschedule has no run with the logical date 2026-05-01T00:00:00+00:00","fault":false,"first_at":1799026722.969819,"last_at":1799026726.4325583,"count":3}]}', DEFAULT, '2027-01-04 01:38:46.432731+00'),
	(8388609, '{"checks":2,"next_at":1799026727.5034947,"usual_seconds":0.0008835792541503906,"entries":[{"reason":"look said no","fault":false,"first_at":1799026723.4950264,"last_at":1799026725.5034978,"count":2}]}', DEFAULT, '2027-01-04 01:38:45.503728+00'),
	(3145729, '{"checks":2,"next_at":1799026727.717265,"usual_seconds":0.02342367172241211,"entries":[{"reason":"0 of 1 partitions found; missing sales.orders/ds=oldhivenames_later_reschedule","fault":false,"first_at":1799026723.6700232,"last_at":1799026725.7172706,"count":2}]}', DEFAULT, '2027-01-04 01:38:45.717687+00'),
	(11534337, '{"checks":2,"next_at":1799026728.006593,"usual_seconds":0.026951313018798828,"entries":[{"reason":"the query gave no rows","fault":false,"first_at":1799026723.9529517,"last_at":1799026726.0066016,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.009608+00'),
	(6291457, '{"checks":2,"next_at":1799026728.0448453,"usual_seconds":0.026148080825805664,"entries":[{"reason":"no partition of sales.orders has ds=''oldhivefilter_later_reschedule''","fault":false,"first_at":1799026723.9639943,"last_at":1799026726.0448525,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.047727+00'),
	(13631490, '{"checks":3,"next_at":1799026727.1869948,"usual_seconds":0.0,"entries":[{"reason":"0 of 2 are ready; passed: waiting; open: waiting","fault":false,"first_at":1799026724.0619507,"last_at":1799026724.0619507,"count":1},{"reason":"1 of 2 are ready; open: flagged.<locals>.<lambda> said no","fault":false,"first_at":1799026724.3824282,"last_at":1799026726.1870854,"count":3}]}', DEFAULT, '2027-01-04 01:38:46.18732+00'),
	(3145728, '{"checks":2,"next_at":1799026727.4965029,"usual_seconds":0.0011935234069824219,"entries":[{"reason":"0 of 1 partitions found; missing sales.orders/ds=oldhivenames_later_poke","fault":false,"first_at":1799026723.4881272,"last_at":1799026725.4965065,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.485422+00'),
	(11534336, '{"checks":2,"next_at":1799026727.8371308,"usual_seconds":0.0008838176727294922,"entries":[{"reason":"the query gave no rows","fault":false,"first_at":1799026723.8321266,"last_at":1799026725.837135,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.487451+00'),
	(24117253, '{"checks":1,"next_at":1799026745.0010412,"usual_seconds":0.00012612342834472656,"entries":[{"reason":"it is not yet 2027-01-04 01:39:05+00:00","fault":false,"first_at":1799026726.1755655,"last_at":1799026726.1755655,"count":1}]}', DEFAULT, '2027-01-04 01:38:46.178591+00'),
	(13631491, '{"checks":3,"next_at":1799026727.4579349,"usual_seconds":0.0,"entries":[{"reason":"1 of 2 are ready; either: far: it is not yet 2999-01-01 00:00:00+00:00; inner: 0 of 2 are ready; passed: waiting; open: waiting","fault":false,"first_at":1799026724.4257007,"last_at":1799026724.4257007,"count":1},{"reason":"1 of 2 are ready; either: far: it is not yet 2999-01-01 00:00:00+00:00; inner: 1 of 2 are ready; open: flagged.<locals>.<lambda> said no","fault":false,"first_at":1799026724.4314234,"last_at":1799026726.458165,"count":3}]}', DEFAULT, '2027-01-04 01:38:46.459658+00'),
	(12582914, '{"checks":1,"next_at":1799026726.5758774,"usual_seconds":0.8216745853424072,"entries":[{"reason":"/in/oldsecureftp_later_deferrable.csv does not exist","fault":false,"first_at":1799026724.5758789,"last_at":1799026724.5758789,"count":1}]}', DEFAULT, '2027-01-04 01:38:44.743309+00'),
	(2097153, '{"checks":3,"next_at":1799026728.468385,"usual_seconds":0.0014109611511230469,"entries":[{"reason":"no signal ''oldwebhook_later_reschedule'' has come","fault":false,"first_at":1799026722.3357835,"last_at":1799026726.4683907,"count":3}]}', DEFAULT, '2027-01-04 01:38:46.469666+00'),
	(4194305, '{"checks":1,"next_at":1799026726.5609684,"usual_seconds":0.0756843090057373,"entries":[{"reason":"GET http://127.0.0.1:34827/api/jobs/oldhttp_later_reschedule was answered with 200 OK, and <lambda> said no","fault":false,"first_at":1799026724.5609746,"last_at":1799026724.5609746,"count":1}]}', DEFAULT, '2027-01-04 01:38:44.56134+00'),
	(14680066, '{"checks":1,"next_at":1799026725.4098992,"usual_seconds":0.3142354488372803,"entries":[{"reason":"Remembers.poke said no","fault":false,"first_at":1799026724.4099026,"last_at":1799026724.4099026,"count":1}]}', DEFAULT, '2027-01-04 01:38:44.799049+00'),
	(13631492, '{"checks":1,"next_at":1799026725.618021,"usual_seconds":0,"entries":[{"reason":"1 of 2 are ready; open: flagged.<locals>.<lambda> said no","fault":false,"first_at":1799026724.7755444,"last_at":1799026724.7755444,"count":1}]}', DEFAULT, '2027-01-04 01:38:44.824399+00'),
	(13631493, '{"checks":1,"next_at":1799026725.6179867,"usual_seconds":0,"entries":[{"reason":"1 of 2 are ready; either: far: it is not yet 2999-01-01 00:00:00+00:00; inner: 1 of 2 are ready; open: flagged.<locals>.<lambda> said no","fault":false,"first_at":1799026724.775863,"last_at":1799026724.775863,"count":1}]}', DEFAULT, '2027-01-04 01:38:44.824399+00'),
	(15728640, '{"checks":0,"next_at":null,"usual_seconds":0,"entries":[]}', DEFAULT, '2027-01-04 01:38:44.899331+00'),
	(15728641, '{"checks":0,"next_at":null,"usual_seconds":0,"entries":[{"reason":"1 of 2 are ready; flag: waiting","fault":false,"first_at":1799026724.860714,"last_at":1799026724.860714,"count":1}]}', DEFAULT, '2027-01-04 01:38:44.899331+00'),
	(9437185, '{"checks":1,"next_at":1799026726.9359848,"usual_seconds":0.16533112525939941,"entries":[{"reason":"/in/oldwebhdfs_later_reschedule.csv does not exist","fault":false,"first_at":1799026724.935992,"last_at":1799026724.935992,"count":1}]}', DEFAULT, '2027-01-04 01:38:44.93889+00'),
	(17825792, '{"checks":1,"next_at":1799026784.579342,"usual_seconds":0.0037755966186523438,"entries":[{"reason":"no signal ''twice'' has come","fault":false,"first_at":1799026724.579345,"last_at":1799026724.579345,"count":1}]}', DEFAULT, '2027-01-04 01:38:44.95674+00'),
	(24117248, '{"checks":1,"next_at":1799026745.0010276,"usual_seconds":0.000058650970458984375,"entries":[{"reason":"it is not yet 2027-01-04 01:39:05+00:00","fault":false,"first_at":1799026726.1229367,"last_at":1799026726.1229367,"count":1}]}', DEFAULT, '2027-01-04 01:38:46.487451+00'),
	(11534338, '{"checks":1,"next_at":1799026726.8086479,"usual_seconds":0.28762269020080566,"entries":[{"reason":"the query gave no rows","fault":false,"first_at":1799026724.8086548,"last_at":1799026724.8086548,"count":1}]}', DEFAULT, '2027-01-04 01:38:45.091231+00'),
	(10485761, '{"checks":1,"next_at":1799026727.1239069,"usual_seconds":0.11912894248962402,"entries":[{"reason":"nothing matches /in/oldsftp_later_reschedule.*","fault":false,"first_at":1799026725.1239138,"last_at":1799026725.1239138,"count":1}]}', DEFAULT, '2027-01-04 01:38:45.130987+00'),
	(4194304, '{"checks":1,"next_at":1799026726.7028046,"usual_seconds":0.07700848579406738,"entries":[{"reason":"GET http://127.0.0.1:34827/api/jobs/oldhttp_later_poke was answered with 200 OK, and <lambda> said no","fault":false,"first_at":1799026724.7028115,"last_at":1799026724.7028115,"count":1}]}', DEFAULT, '2027-01-04 01:38:46.485422+00'),
	(10485760, '{"checks":1,"next_at":1799026726.6655314,"usual_seconds":0.030550718307495117,"entries":[{"reason":"nothing matches /in/oldsftp_later_poke.*","fault":false,"first_at":1799026724.6655388,"last_at":1799026724.6655388,"count":1}]}', DEFAULT, '2027-01-04 01:38:46.487451+00'),
	(9437186, '{"checks":1,"next_at":1799026727.154656,"usual_seconds":0.17091012001037598,"entries":[{"reason":"/in/oldwebhdfs_later_deferrable.csv does not exist","fault":false,"first_at":1799026725.15466,"last_at":1799026725.15466,"count":1}]}', DEFAULT, '2027-01-04 01:38:45.43967+00'),
	(4194306, '{"checks":1,"next_at":1799026727.146746,"usual_seconds":0.17194914817810059,"entries":[{"reason":"GET http://127.0.0.1:34827/api/jobs/oldhttp_later_deferrable was answered with 200 OK, and <lambda> said no","fault":false,"first_at":1799026725.1467497,"last_at":1799026725.1467497,"count":1}]}', DEFAULT, '2027-01-04 01:38:45.499553+00'),
	(24117249, '{"checks":1,"next_at":1799026745.0010242,"usual_seconds":0.000048160552978515625,"entries":[{"reason":"it is not yet 2027-01-04 01:39:05+00:00","fault":false,"first_at":1799026726.1251528,"last_at":1799026726.1251528,"count":1}]}', DEFAULT, '2027-01-04 01:38:46.489907+00'),
	(10485762, '{"checks":1,"next_at":1799026727.1504278,"usual_seconds":0.04011058807373047,"entries":[{"reason":"nothing matches /in/oldsftp_later_deferrable.*","fault":false,"first_at":1799026725.1504316,"last_at":1799026725.1504316,"count":1}]}', DEFAULT, '2027-01-04 01:38:45.653486+00'),
	(24117251, '{"checks":1,"next_at":1799026745.0010414,"usual_seconds":0.00011777877807617188,"entries":[{"reason":"it is not yet 2027-01-04 01:39:05+00:00","fault":false,"first_at":1799026726.1546903,"last_at":1799026726.1546903,"count":1}]}', DEFAULT, '2027-01-04 01:38:46.160138+00'),
	(24117252, '{"checks":1,"next_at":1799026745.00104,"usual_seconds":0.00011372566223144531,"entries":[{"reason":"it is not yet 2027-01-04 01:39:05+00:00","fault":false,"first_at":1799026726.164871,"last_at":1799026726.164871,"count":1}]}', DEFAULT, '2027-01-04 01:38:46.172364+00'),
	(14680064, '{"checks":3,"next_at":1799026727.2141192,"usual_seconds":0.0010402202606201172,"entries":[{"reason":"Remembers.poke said no","fault":false,"first_at":1799026724.2044709,"last_at":1799026726.2141218,"count":3}]}', DEFAULT, '2027-01-04 01:38:46.500429+00'),
	(24117250, '{"checks":1,"next_at":1799026745.0010393,"usual_seconds":0.0001232624053955078,"entries":[{"reason":"it is not yet 2027-01-04 01:39:05+00:00","fault":false,"first_at":1799026726.1483498,"last_at":1799026726.1483498,"count":1}]}', DEFAULT, '2027-01-04 01:38:46.498348+00'),
	(12582912, '{"checks":2,"next_at":1799026728.2082293,"usual_seconds":0.0009100437164306641,"entries":[{"reason":"/in/oldsecureftp_later_poke.csv does not exist","fault":false,"first_at":1799026724.2010372,"last_at":1799026726.2082322,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.487451+00'),
	(13631489, '{"checks":3,"next_at":1799026727.1253934,"usual_seconds":0,"entries":[{"reason":"1 of 2 are ready; either: far: it is not yet 2999-01-01 00:00:00+00:00; inner: 0 of 2 are ready; passed: waiting; open: waiting","fault":false,"first_at":1799026724.040823,"last_at":1799026724.040823,"count":1},{"reason":"1 of 2 are ready; either: far: it is not yet 2999-01-01 00:00:00+00:00; inner: 1 of 2 are ready; open: flagged.<locals>.<lambda> said no","fault":false,"first_at":1799026724.4234548,"last_at":1799026726.486287,"count":2}]}', DEFAULT, '2027-01-04 01:38:46.487451+00'),
	(9437184, '{"checks":1,"next_at":1799026726.8497717,"usual_seconds":0.09335017204284668,"entries":[{"reason":"/in/oldwebhdfs_later_poke.csv does not exist","fault":false,"first_at":1799026724.8497777,"last_at":1799026724.8497777,"count":1}]}', DEFAULT, '2027-01-04 01:38:46.506116+00');
INSERT INTO triggerer.dag VALUES
	('oldexternaltask', 'case_oldexternaltask.py', 1, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldexternaltask_later_poke', 'case_oldexternaltask.py', 2, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldexternaltask_later_reschedule', 'case_oldexternaltask.py', 2, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldexternaltask_later_deferrable', 'case_oldexternaltask.py', 2, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldhttp', 'case_oldhttp.py', 3, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldhivenames', 'case_oldhivenames.py', 4, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldhivefilter', 'case_oldhivefilter.py', 5, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldplainftp', 'case_oldplainftp.py', 6, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldpython', 'case_oldpython.py', 7, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldsecureftp', 'case_oldsecureftp.py', 8, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldsqlonpostgres', 'case_oldsqlonpostgres.py', 9, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldwebhook', 'case_oldwebhook.py', 10, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldsftp', 'case_oldsftp.py', 11, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('oldwebhdfs', 'case_oldwebhdfs.py', 12, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('combined', 'records.py', 13, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('state', 'records.py', 14, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('by_hand', 'records.py', 15, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('retry', 'records.py', 16, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('signalled_twice', 'records.py', 17, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('early', 'records.py', 18, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('consumed', 'records.py', 18, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('callbacks', 'records.py', 20, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('pooled', 'records.py', 21, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('finished', 'records.py', 23, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('failed', 'records.py', 23, true, false, NULL, '{}', 'UTC', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:42.066225+00'),
	('ahead', 'records.py', 22, true, false, NULL, '{}', 'Europe/Berlin', '{"cron":null,"every":3153600000.0,"zone":"Europe/Berlin","start":"2019-12-31T23:00:00Z","end":null,"catchup":false}', NULL, NULL, '2019-12-31 23:00:00+00', '2119-12-07 23:00:00+00', false, '2027-01-04 01:38:42.066225+00'),
	('counts', 'records.py', 19, true, true, NULL, '{}', 'UTC', NULL, '[["counts"]]', NULL, NULL, NULL, true, '2027-01-04 01:38:42.066225+00'),
	('signals', 'records.py', 19, true, true, NULL, '{}', 'UTC', NULL, '[["signals"]]', NULL, NULL, NULL, true, '2027-01-04 01:38:42.066225+00'),
	('moments', 'moments.py', 24, true, false, NULL, '{}', 'Etc/GMT-11', NULL, NULL, NULL, NULL, NULL, false, '2027-01-04 01:38:45.909182+00'),
	('missed', 'records.py', 22, true, false, NULL, '{}', 'UTC', '{"cron":"0 0 1 1 *","every":null,"zone":"UTC","start":null,"end":null,"catchup":false}', NULL, NULL, NULL, '2020-01-01 00:00:00+00', false, '2027-01-04 01:38:42.066225+00');
INSERT INTO triggerer.graph OVERRIDING SYSTEM VALUE VALUES
	(1, 'b9b724174100c2e4a59117767f429590a23095617faee346a030c419cb7baa25', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(2, '3d163d50737ecfb74c5fb43a84978467cc231b27850a7154adc3efc92481c7cf', 1, '{}', '2027-01-04 01:38:42.066225+00'),
	(3, 'b96da14c4f63b49971ed6ece7c3cb661d7457c17305584855adf166d7300874d', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(4, '561f7246bc2f0048c1a49115721c49c6790cc303fcbc5cb84e5bc6db298e00db', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(5, '156382f319ccc54046a4f3bf90f9ee606bf22b7f4a88a879149aa0cd0cb3a905', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(6, '440f39e890ba66f9e8ab8f6f21ce99675909b33efa3a788ba7cc37412e5a1c81', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(7, '98179190e040524a8d0f7b6582a2c92492241c5b833ce860c124b30816baa9ab', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(8, 'eaacd836ed8bfeeb02012bddbf8f9985d723736d90a80608fd434fb678f19fcc', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(9, 'edfc5392d1eec9d5cc755e72ea332b86659a124eed2147c4e5e1d92d6ed91f19', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(10, 'c244405211874c6a07dddf2cb1cf1ab479a801b10e0079afb2c81bd648324f4f', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(11, '95073d591ede7dc751fc53acec5b09c3af8d5787d0a8a0f6159680bbca7268d8', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(12, '83fc70ed3687876e8c21dfc559998292a3ce2343abaf4aaf05a186bf6c3229cf', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(13, '7a6a25bb66c21fb9ebb2f92aebba917ba81535df334dac885eef5ea0d5c09912', 6, '{}', '2027-01-04 01:38:42.066225+00'),
	(14, '3479258f8f3d9c4623936c35f304c3fac80533b3645c3461bbcc8577ad664a9b', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(15, 'df004eb48e7b4c182b8e6eba1ed8e11a196bcd9f6a57271c8554ed47922aa138', 2, '{}', '2027-01-04 01:38:42.066225+00'),
	(16, 'f55e15845be91695dd16ab5ec313b71f1eaf01fa51de41b63e680ee2eeda08e5', 6, '{}', '2027-01-04 01:38:42.066225+00'),
	(17, '9bddff7c1f3e081b90768744d9a4e37ef21d6386c0ef1a519ac52a29b18da164', 1, '{}', '2027-01-04 01:38:42.066225+00'),
	(18, 'afb9c3e2554b50aba9f39748061d5b614b23a96df88db0eeca31fdbfbcae39d5', 1, '{}', '2027-01-04 01:38:42.066225+00'),
	(19, '59f448c76ccbe227dc91c70d79736a752bb2b098c71096811175a39188d372f3', 1, '{}', '2027-01-04 01:38:42.066225+00'),
	(20, 'ca94d20befd203bcc5be30d41574582024cfeac29a6b54881193443c58b34db2', 1, '{failure}', '2027-01-04 01:38:42.066225+00'),
	(21, 'e6b305ea6a5190144e5d5629b1a7e0d67723bab140b90dfeb2d925dd1c8bf503', 3, '{}', '2027-01-04 01:38:42.066225+00'),
	(22, '8446deb2a8ffb271f871b88c142ad0a54b6b83dad381bb4a43154ab2b7eef229', 1, '{}', '2027-01-04 01:38:42.066225+00'),
	(23, 'f86dfb3b555a6a556b6e33ef35d466b6b3dc4c30e5b6a77047dc0ac1e71ee4aa', 4, '{}', '2027-01-04 01:38:42.066225+00'),
	(24, '20df27048fc3f25d15f960d583ffd91ef37badfa37e2b386dac43539128f92e0', 9, '{}', '2027-01-04 01:38:45.909182+00');
INSERT INTO triggerer.graph_task VALUES
	(1, 0, 'oldexternaltask_later_poke', 'ExternalTaskSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{kill}', '{}'),
	(1, 1, 'oldexternaltask_later_reschedule', 'ExternalTaskSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{kill}', '{}'),
	(1, 2, 'oldexternaltask_later_deferrable', 'ExternalTaskSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{}', '{}'),
	(2, 0, 'load', 'EmptyOperator', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(3, 0, 'oldhttp_later_poke', 'HttpSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(3, 1, 'oldhttp_later_reschedule', 'HttpSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(3, 2, 'oldhttp_later_deferrable', 'HttpSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(4, 0, 'oldhivenames_later_poke', 'NamedHivePartitionSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(4, 1, 'oldhivenames_later_reschedule', 'NamedHivePartitionSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(4, 2, 'oldhivenames_later_deferrable', 'NamedHivePartitionSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(5, 0, 'oldhivefilter_later_poke', 'HivePartitionSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(5, 1, 'oldhivefilter_later_reschedule', 'HivePartitionSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(5, 2, 'oldhivefilter_later_deferrable', 'HivePartitionSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(6, 0, 'oldplainftp_later_poke', 'FTPSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(6, 1, 'oldplainftp_later_reschedule', 'FTPSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(6, 2, 'oldplainftp_later_deferrable', 'FTPSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(7, 0, 'oldpython_later_poke', 'PythonSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(7, 1, 'oldpython_later_reschedule', 'PythonSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(7, 2, 'oldpython_later_deferrable', 'PythonSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(8, 0, 'oldsecureftp_later_poke', 'FTPSSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(8, 1, 'oldsecureftp_later_reschedule', 'FTPSSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(8, 2, 'oldsecureftp_later_deferrable', 'FTPSSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(9, 0, 'oldsqlonpostgres_later_poke', 'SqlSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(9, 1, 'oldsqlonpostgres_later_reschedule', 'SqlSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(9, 2, 'oldsqlonpostgres_later_deferrable', 'SqlSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(10, 0, 'oldwebhook_later_poke', 'WebhookSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(10, 1, 'oldwebhook_later_reschedule', 'WebhookSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(10, 2, 'oldwebhook_later_deferrable', 'WebhookSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(11, 0, 'oldsftp_later_poke', 'SFTPSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{kill}', '{}'),
	(11, 1, 'oldsftp_later_reschedule', 'SFTPSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{kill}', '{}'),
	(11, 2, 'oldsftp_later_deferrable', 'SFTPSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{}', '{}'),
	(12, 0, 'oldwebhdfs_later_poke', 'WebHdfsSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(12, 1, 'oldwebhdfs_later_reschedule', 'WebHdfsSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(12, 2, 'oldwebhdfs_later_deferrable', 'WebHdfsSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(13, 0, 'flat_poke', 'AllOf', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{kill}', '{}'),
	(13, 1, 'nested_poke', 'AllOf', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{kill}', '{}'),
	(13, 2, 'flat_reschedule', 'AllOf', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{kill}', '{}'),
	(13, 3, 'nested_reschedule', 'AllOf', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{kill}', '{}'),
	(13, 4, 'flat_deferrable', 'AllOf', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{}', '{}'),
	(13, 5, 'nested_deferrable', 'AllOf', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, false, '{}', '{}'),
	(14, 0, 'poke', 'Remembers', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(14, 1, 'reschedule', 'Remembers', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(14, 2, 'deferrable', 'Remembers', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(15, 0, 'own', 'ByHand', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(15, 1, 'both', 'ByHand', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(16, 0, 'own_poke', 'Wraps', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 1, 3153600000, 1, 3153600000, 3153600000, NULL, false, false, '{kill}', '{}'),
	(16, 1, 'parts_poke', 'WrapsCombined', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 1, 3153600000, 1, 3153600000, 3153600000, NULL, true, false, '{kill}', '{}'),
	(16, 2, 'own_reschedule', 'Wraps', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 1, 3153600000, 1, 3153600000, 3153600000, NULL, false, false, '{kill}', '{}'),
	(16, 3, 'parts_reschedule', 'WrapsCombined', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 1, 3153600000, 1, 3153600000, 3153600000, NULL, true, false, '{kill}', '{}'),
	(16, 4, 'own_deferrable', 'Wraps', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 1, 3153600000, 1, 3153600000, 3153600000, NULL, false, false, '{}', '{}'),
	(16, 5, 'parts_deferrable', 'WrapsCombined', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 1, 3153600000, 1, 3153600000, 3153600000, NULL, true, false, '{}', '{}'),
	(17, 0, 't', 'SignalledTwice', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(18, 0, 't', 'WebhookSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(19, 0, 't', 'PythonOperator', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(20, 0, 't', 'ByHand', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, NULL, NULL, false, false, '{failure}', '{}'),
	(21, 0, 't0', 'ByHand', 0, '{}', 'all_success', 'narrow', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(21, 1, 't1', 'ByHand', 0, '{}', 'all_success', 'narrow', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(21, 2, 't2', 'ByHand', 0, '{}', 'all_success', 'narrow', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(22, 0, 't', 'EmptyOperator', 0, '{}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(23, 0, 'extract', 'PythonOperator', 0, '{1}', 'all_success', 'default_pool', 1, 1, 'default', 1, 0, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(23, 1, 'load', 'PythonOperator', 1, '{3}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(23, 2, 'skips', 'PythonOperator', 0, '{3}', 'all_success', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(23, 3, 'end', 'EmptyOperator', 2, '{}', 'none_failed', 'default_pool', 1, 1, 'default', 0, 300, 1, 86400, NULL, NULL, false, false, '{}', '{}'),
	(24, 0, 'moment_poke', 'DateTimeSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(24, 1, 'delta_poke', 'TimeDeltaSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(24, 2, 'time_poke', 'TimeSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(24, 3, 'moment_reschedule', 'DateTimeSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(24, 4, 'delta_reschedule', 'TimeDeltaSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(24, 5, 'time_reschedule', 'TimeSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{kill}', '{}'),
	(24, 6, 'moment_deferrable', 'DateTimeSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(24, 7, 'delta_deferrable', 'TimeDeltaSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}'),
	(24, 8, 'time_deferrable', 'TimeSensor', 0, '{}', 'all_success', 'default_pool', 1, 1, 'aside', 0, 300, 1, 86400, 3153600000, NULL, true, true, '{}', '{}');

INSERT INTO triggerer.migration VALUES
	(1, '2027-01-04 01:38:41.300327+00');



INSERT INTO triggerer.pool VALUES
	('default_pool', 128, false),
	('narrow', 2, true);

INSERT INTO triggerer.run OVERRIDING SYSTEM VALUE VALUES
	(1, '2019-12-31 23:00:00+00', '1920-01-25 23:00:00+00', '2027-01-04 01:38:42.088804+00', '2027-01-04 01:38:42.088804+00', '2027-01-04 01:38:42.221935+00', 22, 0, 'success', 'success', false, 'ahead', 'scheduled__2019-12-31T23:00:00+00:00', NULL, '{}', NULL),
	(2, '2027-01-04 01:38:42.250395+00', '2027-01-04 01:38:42.250395+00', '2027-01-04 01:38:42.250395+00', '2027-01-04 01:38:42.250395+00', NULL, 10, 3, 'running', 'success', true, 'oldwebhook', 'old', NULL, '{}', NULL),
	(3, '2027-01-04 01:38:42.269161+00', '2027-01-04 01:38:42.269161+00', '2027-01-04 01:38:42.269161+00', '2027-01-04 01:38:42.269161+00', NULL, 4, 3, 'running', 'success', true, 'oldhivenames', 'old', NULL, '{}', NULL),
	(4, '2027-01-04 01:38:42.281883+00', '2027-01-04 01:38:42.281883+00', '2027-01-04 01:38:42.281883+00', '2027-01-04 01:38:42.281883+00', NULL, 3, 3, 'running', 'success', true, 'oldhttp', 'old', NULL, '{}', NULL),
	(5, '2027-01-04 01:38:42.290083+00', '2027-01-04 01:38:42.290083+00', '2027-01-04 01:38:42.290083+00', '2027-01-04 01:38:42.290083+00', NULL, 6, 3, 'running', 'success', true, 'oldplainftp', 'old', NULL, '{}', NULL),
	(6, '2027-01-04 01:38:42.313474+00', '2027-01-04 01:38:42.313474+00', '2027-01-04 01:38:42.313474+00', '2027-01-04 01:38:42.313474+00', NULL, 5, 3, 'running', 'success', true, 'oldhivefilter', 'old', NULL, '{}', NULL),
	(7, '2027-01-04 01:38:42.331545+00', '2027-01-04 01:38:42.331545+00', '2027-01-04 01:38:42.331545+00', '2027-01-04 01:38:42.331545+00', NULL, 1, 3, 'running', 'success', true, 'oldexternaltask', 'old', NULL, '{}', NULL),
	(8, '2027-01-04 01:38:42.360388+00', '2027-01-04 01:38:42.360388+00', '2027-01-04 01:38:42.360388+00', '2027-01-04 01:38:42.360388+00', NULL, 7, 3, 'running', 'success', true, 'oldpython', 'old', NULL, '{}', NULL),
	(9, '2027-01-04 01:38:42.369+00', '2027-01-04 01:38:42.369+00', '2027-01-04 01:38:42.369+00', '2027-01-04 01:38:42.369+00', NULL, 12, 3, 'running', 'success', true, 'oldwebhdfs', 'old', NULL, '{}', NULL),
	(10, '2027-01-04 01:38:42.391135+00', '2027-01-04 01:38:42.391135+00', '2027-01-04 01:38:42.391135+00', '2027-01-04 01:38:42.391135+00', NULL, 11, 3, 'running', 'success', true, 'oldsftp', 'old', NULL, '{}', NULL),
	(11, '2027-01-04 01:38:42.413385+00', '2027-01-04 01:38:42.413385+00', '2027-01-04 01:38:42.413385+00', '2027-01-04 01:38:42.413385+00', NULL, 9, 3, 'running', 'success', true, 'oldsqlonpostgres', 'old', NULL, '{}', NULL),
	(12, '2027-01-04 01:38:42.428625+00', '2027-01-04 01:38:42.428625+00', '2027-01-04 01:38:42.428625+00', '2027-01-04 01:38:42.428625+00', NULL, 8, 3, 'running', 'success', true, 'oldsecureftp', 'old', NULL, '{}', NULL),
	(13, '2027-01-04 01:38:42.856476+00', '2027-01-04 01:38:42.856476+00', '2027-01-04 01:38:42.856476+00', '2027-01-04 01:38:42.856476+00', NULL, 13, 6, 'running', 'success', true, 'combined', 'old', NULL, '{}', NULL),
	(14, '2027-01-04 01:38:42.912428+00', '2027-01-04 01:38:42.912428+00', '2027-01-04 01:38:42.912428+00', '2027-01-04 01:38:42.912428+00', NULL, 14, 3, 'running', 'success', true, 'state', 'old', NULL, '{}', NULL),
	(15, '2027-01-04 01:38:42.940006+00', '2027-01-04 01:38:42.940006+00', '2027-01-04 01:38:42.940006+00', '2027-01-04 01:38:42.940006+00', NULL, 15, 2, 'running', 'success', true, 'by_hand', 'old', NULL, '{}', NULL),
	(16, '2027-01-04 01:38:42.96948+00', '2027-01-04 01:38:42.96948+00', '2027-01-04 01:38:42.96948+00', '2027-01-04 01:38:42.96948+00', NULL, 16, 6, 'running', 'success', true, 'retry', 'old', NULL, '{}', NULL),
	(17, '2027-01-04 01:38:43.002463+00', '2027-01-04 01:38:43.002463+00', '2027-01-04 01:38:43.002463+00', '2027-01-04 01:38:43.002463+00', NULL, 17, 1, 'running', 'success', true, 'signalled_twice', 'old', NULL, '{}', NULL),
	(20, '2027-01-04 01:38:43.117836+00', '2027-01-04 01:38:43.117836+00', '2027-01-04 01:38:43.117836+00', '2027-01-04 01:38:43.117836+00', NULL, 21, 3, 'running', 'success', true, 'pooled', 'old', NULL, '{}', NULL),
	(22, '2027-01-04 01:38:43.244462+00', '2027-01-04 01:38:43.244462+00', '2027-01-04 01:38:43.244462+00', '2027-01-04 01:38:43.244462+00', '2027-01-04 01:38:44.402376+00', 23, 0, 'failed', 'failed', true, 'failed', 'old', NULL, '{"breaks":true}', NULL),
	(21, '2027-01-04 01:38:43.167565+00', '2027-01-04 01:38:43.167565+00', '2027-01-04 01:38:43.167565+00', '2027-01-04 01:38:43.167565+00', '2027-01-04 01:38:44.414595+00', 23, 0, 'success', 'success', true, 'finished', 'old', NULL, '{"breaks":false}', NULL),
	(18, '2027-01-04 01:38:43.02317+00', '2027-01-04 01:38:43.02317+00', '2027-01-04 01:38:43.02317+00', '2027-01-04 01:38:43.02317+00', '2027-01-04 01:38:44.524147+00', 18, 0, 'success', 'success', true, 'consumed', 'old', NULL, '{}', NULL),
	(23, '2027-01-04 00:39:05+00', '2027-01-04 00:39:05+00', '2027-01-04 01:38:46.117444+00', '2027-01-04 01:38:46.117444+00', NULL, 24, 9, 'running', 'success', true, 'moments', 'old', NULL, '{}', NULL),
	(19, '2027-01-04 01:38:43.069156+00', '2027-01-04 01:38:43.069156+00', '2027-01-04 01:38:43.069156+00', '2027-01-04 01:38:43.069156+00', '2027-01-04 01:38:46.612436+00', 20, 0, 'failed', 'failed', true, 'callbacks', 'old', NULL, '{}', NULL);
INSERT INTO triggerer.secret_key VALUES
	('b6d68c8b', true);
INSERT INTO triggerer.signal OVERRIDING SYSTEM VALUE VALUES
	(1, '2027-01-04 01:38:42.768799+00', 'early', 'key', '"first"'),
	(2, '2027-01-04 01:38:42.776739+00', 'consumed', 'key', '"first"'),
	(3, '2027-01-04 01:38:42.777711+00', 'twice', 'key', '"first"'),
	(4, '2027-01-04 01:38:42.779231+00', 'part', 'key', '"first"'),
	(5, '2027-01-04 01:38:42.783251+00', 'watched', 'key', '"first"');
INSERT INTO triggerer.signal_receipt VALUES
	(4, 13631489, 'combined', 0, 1),
	(4, 13631491, 'combined', 0, 1),
	(3, 17825792, 'signalled_twice', 1, 1),
	(2, 18874368, 'consumed', 1, 1),
	(4, 13631493, 'combined', 0, 1);
INSERT INTO triggerer.subscription VALUES
	('signals', 'signals', 0),
	('counts', 'counts', 0);
INSERT INTO triggerer.task VALUES
	(1048576, 67, NULL, NULL, '2027-01-04 01:38:42.221935+00', NULL, '2027-01-04 01:38:42.107924+00', '2027-01-04 01:38:42.107924+00', NULL, NULL, 22, 'success', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 't', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, 'null', NULL, '{28784427553424,28784427553425,28784427553730,28784427555558}'),
	(2097154, 131, NULL, NULL, '2027-01-04 01:38:42.341565+00', NULL, '2027-01-04 01:38:42.257871+00', '2027-01-04 01:38:42.257871+00', NULL, NULL, 10, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldwebhook_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427556001,28784427556130,28784427557475}'),
	(3145730, 134, NULL, NULL, '2027-01-04 01:38:42.446504+00', NULL, '2027-01-04 01:38:42.27027+00', '2027-01-04 01:38:42.27027+00', NULL, NULL, 4, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldhivenames_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427556305,28784427556322,28784427559155}'),
	(4194306, 70, NULL, NULL, '2027-01-04 01:38:42.561442+00', NULL, '2027-01-04 01:38:42.283237+00', '2027-01-04 01:38:42.283237+00', NULL, NULL, 3, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldhttp_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427556513,28784427556530,28784427560979}'),
	(5242882, 73, NULL, NULL, '2027-01-04 01:38:42.636525+00', NULL, '2027-01-04 01:38:42.291457+00', '2027-01-04 01:38:42.291457+00', NULL, NULL, 6, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldplainftp_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427556641,28784427556658,28784427562195}'),
	(6291458, 137, NULL, NULL, '2027-01-04 01:38:42.648307+00', NULL, '2027-01-04 01:38:42.318891+00', '2027-01-04 01:38:42.318891+00', NULL, NULL, 5, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldhivefilter_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427557009,28784427557106,28784427562371}'),
	(7340034, 76, NULL, NULL, '2027-01-04 01:38:42.93814+00', NULL, '2027-01-04 01:38:42.334287+00', '2027-01-04 01:38:42.334287+00', NULL, NULL, 1, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldexternaltask_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427557313,28784427557346,28784427567011}'),
	(8388610, 141, NULL, NULL, '2027-01-04 01:38:43.349783+00', NULL, '2027-01-04 01:38:42.385433+00', '2027-01-04 01:38:42.385433+00', NULL, NULL, 7, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldpython_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427557761,28784427558162,28784427573603}'),
	(9437186, 144, NULL, NULL, '2027-01-04 01:38:43.364742+00', NULL, '2027-01-04 01:38:42.385433+00', '2027-01-04 01:38:42.385433+00', NULL, NULL, 12, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldwebhdfs_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427557905,28784427558162,28784427573843}'),
	(10485762, 195, NULL, NULL, '2027-01-04 01:38:43.372232+00', NULL, '2027-01-04 01:38:42.417987+00', '2027-01-04 01:38:42.417987+00', NULL, NULL, 11, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldsftp_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427558257,28784427558690,28784427573955}'),
	(23068673, 18, NULL, NULL, '2027-01-04 01:38:44.402376+00', NULL, '2027-01-04 01:38:44.346673+00', '2027-01-04 01:38:44.346673+00', NULL, NULL, 23, 'failed', 1, 1, 1, 0, 1, 0, 1, 0, 0, 0, false, false, NULL, 'load', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, 'records.py:148: ValueError: the disk is full
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 148, in load
    raise ValueError("the disk is full")
ValueError: the disk is full', '{28784427571904,28784427589553,28784427589554,28784427590439}'),
	(4194305, 69, NULL, NULL, '2027-01-04 01:38:44.563021+00', '2027-01-04 01:38:46.560968+00', '2027-01-04 01:38:42.283237+00', '2027-01-04 01:38:42.283237+00', NULL, NULL, 3, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldhttp_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427556513,28784427556530,28784427593012}'),
	(9437185, 143, NULL, NULL, '2027-01-04 01:38:44.949923+00', '2027-01-04 01:38:46.935985+00', '2027-01-04 01:38:42.385433+00', '2027-01-04 01:38:42.385433+00', NULL, NULL, 12, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldwebhdfs_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427557905,28784427558162,28784427599204}'),
	(5242881, 223, NULL, NULL, '2027-01-04 01:38:45.248007+00', '2027-01-04 01:38:47.246622+00', '2027-01-04 01:38:42.291457+00', '2027-01-04 01:38:42.291457+00', NULL, NULL, 6, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldplainftp_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427556641,28784427556658,28784427573092,28784427603601,28784427603618,28784427603972}'),
	(3145729, 163, NULL, NULL, '2027-01-04 01:38:45.718472+00', '2027-01-04 01:38:47.717265+00', '2027-01-04 01:38:42.27027+00', '2027-01-04 01:38:42.27027+00', NULL, NULL, 4, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldhivenames_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427556305,28784427556322,28784427579604,28784427610753,28784427610770,28784427611492}'),
	(11534337, 227, NULL, NULL, '2027-01-04 01:38:46.013658+00', '2027-01-04 01:38:48.006593+00', '2027-01-04 01:38:42.417987+00', '2027-01-04 01:38:42.417987+00', NULL, NULL, 9, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldsqlonpostgres_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427558609,28784427558690,28784427585092,28784427615265,28784427615282,28784427616228}'),
	(6291457, 228, NULL, NULL, '2027-01-04 01:38:46.049185+00', '2027-01-04 01:38:48.044845+00', '2027-01-04 01:38:42.318891+00', '2027-01-04 01:38:42.318891+00', NULL, NULL, 5, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldhivefilter_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427557009,28784427557106,28784427585220,28784427615457,28784427615474,28784427616788}'),
	(7340033, 166, NULL, NULL, '2027-01-04 01:38:46.434035+00', '2027-01-04 01:38:48.432555+00', '2027-01-04 01:38:42.334287+00', '2027-01-04 01:38:42.334287+00', NULL, NULL, 1, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldexternaltask_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427557313,28784427557346,28784427568852,28784427583665,28784427583714,28784427591044,28784427622817,28784427622834,28784427622948}'),
	(2097153, 168, NULL, NULL, '2027-01-04 01:38:46.468973+00', '2027-01-04 01:38:48.468385+00', '2027-01-04 01:38:42.257871+00', '2027-01-04 01:38:42.257871+00', NULL, NULL, 10, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldwebhook_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427556001,28784427556130,28784427557476,28784427589425,28784427589506,28784427591492,28784427623313,28784427623314,28784427623508}'),
	(4194304, 68, NULL, NULL, '2027-01-04 01:38:46.485452+00', NULL, '2027-01-04 01:38:42.283237+00', '2027-01-04 01:38:42.283237+00', NULL, NULL, 3, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldhttp_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427556513,28784427556530,28784427623761}'),
	(3145728, 132, NULL, NULL, '2027-01-04 01:38:46.485452+00', NULL, '2027-01-04 01:38:42.27027+00', '2027-01-04 01:38:42.27027+00', NULL, NULL, 4, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldhivenames_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427556305,28784427556322,28784427623761}'),
	(6291456, 135, NULL, NULL, '2027-01-04 01:38:46.499158+00', NULL, '2027-01-04 01:38:42.318891+00', '2027-01-04 01:38:42.318891+00', NULL, NULL, 5, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldhivefilter_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427557009,28784427557106,28784427623985}'),
	(7340032, 74, NULL, NULL, '2027-01-04 01:38:46.503782+00', NULL, '2027-01-04 01:38:42.334287+00', '2027-01-04 01:38:42.334287+00', NULL, NULL, 1, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldexternaltask_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427557313,28784427557346,28784427624065}'),
	(11534336, 196, NULL, NULL, '2027-01-04 01:38:46.505414+00', NULL, '2027-01-04 01:38:42.417987+00', '2027-01-04 01:38:42.417987+00', NULL, NULL, 9, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldsqlonpostgres_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427558609,28784427558690,28784427624081}'),
	(8388608, 139, NULL, NULL, '2027-01-04 01:38:46.507064+00', NULL, '2027-01-04 01:38:42.385433+00', '2027-01-04 01:38:42.385433+00', NULL, NULL, 7, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldpython_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427557761,28784427558162,28784427624113}'),
	(10485760, 193, NULL, NULL, '2027-01-04 01:38:46.511705+00', NULL, '2027-01-04 01:38:42.417987+00', '2027-01-04 01:38:42.417987+00', NULL, NULL, 11, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldsftp_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427558257,28784427558690,28784427624193}'),
	(5242880, 71, NULL, NULL, '2027-01-04 01:38:46.516856+00', NULL, '2027-01-04 01:38:42.291457+00', '2027-01-04 01:38:42.291457+00', NULL, NULL, 6, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldplainftp_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427556641,28784427556658,28784427624273}'),
	(2097152, 129, NULL, NULL, '2027-01-04 01:38:46.519768+00', NULL, '2027-01-04 01:38:42.257871+00', '2027-01-04 01:38:42.257871+00', NULL, NULL, 10, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldwebhook_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427556001,28784427556130,28784427624321}'),
	(11534338, 198, NULL, NULL, '2027-01-04 01:38:43.696491+00', NULL, '2027-01-04 01:38:42.417987+00', '2027-01-04 01:38:42.417987+00', NULL, NULL, 9, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldsqlonpostgres_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427558609,28784427558690,28784427579139}'),
	(16777221, 221, 10, NULL, '2027-01-04 01:38:44.584508+00', '2126-12-11 01:38:44.584508+00', '2027-01-04 01:38:42.97005+00', NULL, NULL, NULL, 16, 'up_for_retry', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, true, 'parts_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, '{"message":"only copy"}', '{}
{"number":1,"fired":true,"parts":{"message":{"end":"event","value":"\"only copy\"","acked":true,"part":"message 3feab145"}}}', NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 84, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '{28784427567505,28784427567522,28784427588483,28784427593233,28784427593234,28784427593365}'),
	(16777220, 79, 9, NULL, '2027-01-04 01:38:44.607328+00', '2126-12-11 01:38:44.607328+00', '2027-01-04 01:38:42.97005+00', NULL, NULL, NULL, 16, 'up_for_retry', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, true, 'own_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, '"only copy"', NULL, NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 75, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '{28784427567505,28784427567522,28784427588467,28784427593185,28784427593186,28784427593717}'),
	(10485761, 194, NULL, NULL, '2027-01-04 01:38:45.137908+00', '2027-01-04 01:38:47.123907+00', '2027-01-04 01:38:42.417987+00', '2027-01-04 01:38:42.417987+00', NULL, NULL, 11, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldsftp_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427558257,28784427558690,28784427602212}'),
	(8388609, 226, NULL, NULL, '2027-01-04 01:38:45.504192+00', '2027-01-04 01:38:47.503495+00', '2027-01-04 01:38:42.385433+00', '2027-01-04 01:38:42.385433+00', NULL, NULL, 7, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldpython_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427557761,28784427558162,28784427577508,28784427607953,28784427607970,28784427608068}'),
	(24117251, 232, NULL, NULL, '2027-01-04 01:38:46.163928+00', '2027-01-04 01:39:05.001041+00', '2027-01-04 01:38:46.119651+00', '2027-01-04 01:38:46.119651+00', NULL, NULL, 24, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'moment_reschedule', 'default_pool', 'aside', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427617873,28784427617922,28784427618628}'),
	(24117254, 235, NULL, NULL, '2027-01-04 01:38:46.166045+00', NULL, '2027-01-04 01:38:46.119651+00', '2027-01-04 01:38:46.119651+00', NULL, NULL, 24, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'moment_deferrable', 'default_pool', 'aside', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427617873,28784427617922,28784427618659}'),
	(24117255, 236, NULL, NULL, '2027-01-04 01:38:46.167572+00', NULL, '2027-01-04 01:38:46.119651+00', '2027-01-04 01:38:46.119651+00', NULL, NULL, 24, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'delta_deferrable', 'default_pool', 'aside', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427617873,28784427617922,28784427618691}'),
	(24117256, 237, NULL, NULL, '2027-01-04 01:38:46.169091+00', NULL, '2027-01-04 01:38:46.119651+00', '2027-01-04 01:38:46.119651+00', NULL, NULL, 24, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'time_deferrable', 'default_pool', 'aside', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427617873,28784427617922,28784427618707}'),
	(24117252, 233, NULL, NULL, '2027-01-04 01:38:46.17292+00', '2027-01-04 01:39:05.00104+00', '2027-01-04 01:38:46.119651+00', '2027-01-04 01:38:46.119651+00', NULL, NULL, 24, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'delta_reschedule', 'default_pool', 'aside', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427617873,28784427617922,28784427618772}'),
	(24117253, 234, NULL, NULL, '2027-01-04 01:38:46.179052+00', '2027-01-04 01:39:05.001041+00', '2027-01-04 01:38:46.119651+00', '2027-01-04 01:38:46.119651+00', NULL, NULL, 24, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'time_reschedule', 'default_pool', 'aside', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427617873,28784427617922,28784427618868}'),
	(24117248, 229, NULL, NULL, '2027-01-04 01:38:46.488883+00', NULL, '2027-01-04 01:38:46.119651+00', '2027-01-04 01:38:46.119651+00', NULL, NULL, 24, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'moment_poke', 'default_pool', 'aside', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427617873,28784427617922,28784427623825}'),
	(24117249, 230, NULL, NULL, '2027-01-04 01:38:46.490957+00', NULL, '2027-01-04 01:38:46.119651+00', '2027-01-04 01:38:46.119651+00', NULL, NULL, 24, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'delta_poke', 'default_pool', 'aside', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427617873,28784427617922,28784427623857}'),
	(24117250, 231, NULL, NULL, '2027-01-04 01:38:46.500383+00', NULL, '2027-01-04 01:38:46.119651+00', '2027-01-04 01:38:46.119651+00', NULL, NULL, 24, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'time_poke', 'default_pool', 'aside', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427617873,28784427617922,28784427624001}'),
	(9437184, 142, NULL, NULL, '2027-01-04 01:38:46.511705+00', NULL, '2027-01-04 01:38:42.385433+00', '2027-01-04 01:38:42.385433+00', NULL, NULL, 12, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldwebhdfs_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427557905,28784427558162,28784427624193}'),
	(20971522, NULL, NULL, NULL, '2027-01-04 01:38:43.117836+00', NULL, NULL, NULL, NULL, NULL, 21, 'queued', 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, false, false, NULL, 't2', 'narrow', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{28784427569889}'),
	(12582914, 147, NULL, NULL, '2027-01-04 01:38:43.706163+00', NULL, '2027-01-04 01:38:42.436693+00', '2027-01-04 01:38:42.436693+00', NULL, NULL, 8, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'oldsecureftp_later_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, NULL, NULL, NULL, '{28784427558865,28784427558994,28784427579299}'),
	(15728640, 212, NULL, NULL, '2027-01-04 01:38:44.12797+00', NULL, '2027-01-04 01:38:42.943261+00', '2027-01-04 01:38:42.943261+00', NULL, NULL, 15, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'own', 'default_pool', 'default', 'host-31401-bf5b', 'resume', '{"since":{"$t":"timedelta","v":[1,0,0]},"raw":{"$t":"bytes","v":"AA=="}}', NULL, '{"job":7}', NULL, NULL, '{28784427567041,28784427567090,28784427586051}'),
	(12582912, 145, NULL, NULL, '2027-01-04 01:38:46.490957+00', NULL, '2027-01-04 01:38:42.436693+00', '2027-01-04 01:38:42.436693+00', NULL, NULL, 8, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldsecureftp_later_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427558865,28784427558994,28784427623857}'),
	(19922944, NULL, NULL, NULL, '2027-01-04 01:38:46.612436+00', NULL, NULL, NULL, NULL, NULL, 20, 'failed', 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, false, false, NULL, 't', 'default_pool', 'aside', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, 'marked failed', '{28784427569105,28784427569154,28784427588611,28784427625792,28784427625799}'),
	(20971520, 151, NULL, NULL, '2027-01-04 01:38:44.300463+00', NULL, '2027-01-04 01:38:43.11916+00', '2027-01-04 01:38:43.11916+00', NULL, NULL, 21, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, true, false, NULL, 't0', 'narrow', 'default', 'host-31401-bf5b', 'resume', '{"since":{"$t":"timedelta","v":[1,0,0]},"raw":{"$t":"bytes","v":"AA=="}}', NULL, '{"job":7}', NULL, NULL, '{28784427569889,28784427569906,28784427588803}'),
	(20971521, 152, NULL, NULL, '2027-01-04 01:38:44.304544+00', NULL, '2027-01-04 01:38:43.11916+00', '2027-01-04 01:38:43.11916+00', NULL, NULL, 21, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, true, false, NULL, 't1', 'narrow', 'default', 'host-31401-bf5b', 'resume', '{"since":{"$t":"timedelta","v":[1,0,0]},"raw":{"$t":"bytes","v":"AA=="}}', NULL, '{"job":7}', NULL, NULL, '{28784427569889,28784427569906,28784427588883}'),
	(22020098, 154, NULL, NULL, '2027-01-04 01:38:44.313422+00', NULL, '2027-01-04 01:38:43.175255+00', '2027-01-04 01:38:43.175255+00', NULL, NULL, 23, 'skipped', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'skips', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, 'records.py:153: not today', '{28784427570689,28784427570802,28784427589016}'),
	(23068674, 156, NULL, NULL, '2027-01-04 01:38:44.334286+00', NULL, '2027-01-04 01:38:43.246622+00', '2027-01-04 01:38:43.246622+00', NULL, NULL, 23, 'skipped', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'skips', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, 'records.py:153: not today', '{28784427571905,28784427571954,28784427589352}'),
	(23068675, NULL, NULL, NULL, '2027-01-04 01:38:44.402376+00', NULL, NULL, NULL, NULL, NULL, 23, 'upstream_failed', 1, 1, 0, 0, 0, 0, 0, 1, 1, 0, false, false, NULL, 'end', 'default_pool', 'default', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{28784427571904,28784427590441}'),
	(18874368, 149, 11, NULL, '2027-01-04 01:38:44.524147+00', NULL, '2027-01-04 01:38:43.033328+00', '2027-01-04 01:38:43.033328+00', NULL, NULL, 18, 'success', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 't', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, '"first"', NULL, '{28784427568369,28784427568530,28784427588547,28784427592390}'),
	(15728641, 213, NULL, NULL, '2027-01-04 01:38:44.420283+00', NULL, '2027-01-04 01:38:42.943261+00', '2027-01-04 01:38:42.943261+00', NULL, NULL, 15, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'both', 'default_pool', 'default', 'host-31401-bf5b', 'resume', '{"since":{"$t":"timedelta","v":[1,0,0]},"raw":{"$t":"bytes","v":"AA=="}}', NULL, '{"job":7}
{"number":1,"try_number":1,"parts":{"now":{"end":"event","value":"{\"$t\":\"datetime\",\"v\":[\"2027-01-04T01:38:44.289491+00:00\",null,0]}"},"flag":{}}}', NULL, NULL, '{28784427567041,28784427567090,28784427590723}'),
	(13631492, 206, NULL, NULL, '2027-01-04 01:38:44.063378+00', NULL, '2027-01-04 01:38:42.859754+00', '2027-01-04 01:38:42.859754+00', NULL, NULL, 13, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'flat_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, '{}
{"number":1,"parts":{"passed":{"end":"event","value":"\"early\""},"open":{}}}', NULL, NULL, '{28784427565697,28784427565762,28784427585011}'),
	(13631493, 207, NULL, NULL, '2027-01-04 01:38:44.079639+00', NULL, '2027-01-04 01:38:42.859754+00', '2027-01-04 01:38:42.859754+00', NULL, NULL, 13, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'nested_deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, '{}
{"number":1,"parts":{"either":{"state":"{}\n{\"number\":1,\"parts\":{\"far\":{},\"inner\":{\"state\":\"{}\\n{\\\"number\\\":1,\\\"parts\\\":{\\\"passed\\\":{\\\"end\\\":\\\"event\\\",\\\"value\\\":\\\"\\\\\\\"early\\\\\\\"\\\"},\\\"open\\\":{}}}\"}}}"},"signal":{"end":"event","value":"\"first\"","signals":["part"]}}}', NULL, NULL, '{28784427565697,28784427565762,28784427585283}'),
	(13631490, 238, NULL, NULL, '2027-01-04 01:38:46.187984+00', '2027-01-04 01:38:47.186995+00', '2027-01-04 01:38:42.859754+00', '2027-01-04 01:38:42.859754+00', NULL, NULL, 13, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'flat_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, '{}
{"number":1,"parts":{"passed":{"end":"event","value":"\"early\""},"open":{"reason":"flagged.<locals>.<lambda> said no","due":1799026727.1869948}}}', NULL, NULL, '{28784427565697,28784427565762,28784427590148,28784427602305,28784427602338,28784427602564,28784427618577,28784427618594,28784427619012}'),
	(14680065, 164, NULL, NULL, '2027-01-04 01:38:46.288757+00', '2027-01-04 01:38:47.28795+00', '2027-01-04 01:38:42.91553+00', '2027-01-04 01:38:42.91553+00', NULL, NULL, 14, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, '{"kept":{"$t":"tuple","v":["early\n\u00fc",{"$t":"Decimal","v":"1.50"},{"$t":"date","v":"2020-02-29"}]}}', NULL, NULL, '{28784427566593,28784427566658,28784427588484,28784427604465,28784427604482,28784427604532,28784427620545,28784427620562,28784427620628}'),
	(12582913, 165, NULL, NULL, '2027-01-04 01:38:46.464498+00', '2027-01-04 01:38:48.461266+00', '2027-01-04 01:38:42.436693+00', '2027-01-04 01:38:42.436693+00', NULL, NULL, 8, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'oldsecureftp_later_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, NULL, NULL, '{28784427558865,28784427558994,28784427591300,28784427622689,28784427622706,28784427623428}'),
	(13631489, 203, NULL, NULL, '2027-01-04 01:38:46.488883+00', NULL, '2027-01-04 01:38:42.859754+00', '2027-01-04 01:38:42.859754+00', NULL, NULL, 13, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'nested_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, '{}
{"number":1,"parts":{"either":{"state":"{}\n{\"number\":1,\"parts\":{\"far\":{},\"inner\":{\"state\":\"{}\\n{\\\"number\\\":1,\\\"parts\\\":{\\\"passed\\\":{\\\"end\\\":\\\"event\\\",\\\"value\\\":\\\"\\\\\\\"early\\\\\\\"\\\"},\\\"open\\\":{}}}\"}}}"},"signal":{"end":"event","value":"\"first\"","signals":["part"]}}}', NULL, NULL, '{28784427565697,28784427565762,28784427623825}'),
	(13631488, 202, NULL, NULL, '2027-01-04 01:38:46.490957+00', NULL, '2027-01-04 01:38:42.859754+00', '2027-01-04 01:38:42.859754+00', NULL, NULL, 13, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'flat_poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, '{}
{"number":1,"parts":{"passed":{"end":"event","value":"\"early\""},"open":{}}}', NULL, NULL, '{28784427565697,28784427565762,28784427623857}'),
	(14680064, 208, NULL, NULL, '2027-01-04 01:38:46.502168+00', NULL, '2027-01-04 01:38:42.91553+00', '2027-01-04 01:38:42.91553+00', NULL, NULL, 14, 'queued', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'poke', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, '{"kept":{"$t":"tuple","v":["early\n\u00fc",{"$t":"Decimal","v":"1.50"},{"$t":"date","v":"2020-02-29"}]}}', NULL, NULL, '{28784427566593,28784427566658,28784427624033}'),
	(16777216, 214, NULL, NULL, '2027-01-04 01:38:44.184283+00', '2126-12-11 01:38:44.184283+00', '2027-01-04 01:38:42.97005+00', NULL, NULL, NULL, 16, 'up_for_retry', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, true, 'own_poke', 'default_pool', 'default', 'host-31401-bf5b', 'execute again', 'own_poke', '"only copy"', NULL, NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 73, in execute
    return self.load(super().execute(context))
                     ^^^^^^^^^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 75, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '{28784427567505,28784427567522,28784427586949}'),
	(16777217, 215, NULL, NULL, '2027-01-04 01:38:44.202186+00', '2126-12-11 01:38:44.202186+00', '2027-01-04 01:38:42.97005+00', NULL, NULL, NULL, 16, 'up_for_retry', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, true, 'parts_poke', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, '{"message":"only copy"}', '{}
{"number":1,"fired":true,"parts":{"message":{"end":"event","value":"\"only copy\"","acked":true,"part":"message 3feab145"}}}', NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 84, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '{28784427567505,28784427567522,28784427587237}'),
	(16777218, 216, NULL, NULL, '2027-01-04 01:38:44.26997+00', '2126-12-11 01:38:44.26997+00', '2027-01-04 01:38:42.97005+00', NULL, NULL, NULL, 16, 'up_for_retry', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, true, 'own_reschedule', 'default_pool', 'default', 'host-31401-bf5b', 'execute again', 'own_reschedule', '"only copy"', NULL, NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 73, in execute
    return self.load(super().execute(context))
                     ^^^^^^^^^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 75, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '{28784427567505,28784427567522,28784427588325}'),
	(22020096, 14, NULL, NULL, '2027-01-04 01:38:44.337849+00', NULL, '2027-01-04 01:38:43.175255+00', '2027-01-04 01:38:44.313422+00', NULL, NULL, 23, 'success', 1, 1, 2, 0, 2, 0, 0, 0, 0, 0, false, false, NULL, 'extract', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, '1.0', NULL, '{28784427570689,28784427570802,28784427588949,28784427588993,28784427589010,28784427589414}'),
	(23068672, 15, NULL, NULL, '2027-01-04 01:38:44.346673+00', NULL, '2027-01-04 01:38:43.246622+00', '2027-01-04 01:38:44.334286+00', NULL, NULL, 23, 'success', 1, 1, 2, 0, 2, 0, 0, 0, 0, 0, false, false, NULL, 'extract', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, '1.0', NULL, '{28784427571905,28784427571954,28784427589189,28784427589265,28784427589346,28784427589558}'),
	(22020097, 16, NULL, NULL, '2027-01-04 01:38:44.385724+00', NULL, '2027-01-04 01:38:44.337849+00', '2027-01-04 01:38:44.337849+00', NULL, NULL, 23, 'success', 1, 1, 1, 0, 1, 0, 1, 0, 0, 0, false, false, NULL, 'load', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, '2.0', NULL, '{28784427570688,28784427589409,28784427589410,28784427590182}'),
	(22020099, 19, NULL, NULL, '2027-01-04 01:38:44.414595+00', NULL, '2027-01-04 01:38:44.385724+00', '2027-01-04 01:38:44.385724+00', NULL, NULL, 23, 'success', 1, 1, 1, 0, 1, 0, 1, 0, 1, 0, false, false, NULL, 'end', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, NULL, 'null', NULL, '{28784427570688,28784427590177,28784427590178,28784427590646}'),
	(16777219, 217, NULL, NULL, '2027-01-04 01:38:44.427809+00', '2126-12-11 01:38:44.427809+00', '2027-01-04 01:38:42.97005+00', NULL, NULL, NULL, 16, 'up_for_retry', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, true, 'parts_reschedule', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, '{"message":"only copy"}', '{}
{"number":1,"fired":true,"parts":{"message":{"end":"event","value":"\"only copy\"","acked":true,"part":"message 3feab145"}}}', NULL, 'records.py:78: ValueError: the warehouse is away
Traceback (most recent call last):
  File "/tmp/triggerer-dump/dags/records.py", line 84, in execute_complete
    return self.load(event)
           ^^^^^^^^^^^^^^^^
  File "/tmp/triggerer-dump/dags/records.py", line 78, in load
    raise ValueError("the warehouse is away")
ValueError: the warehouse is away', '{28784427567505,28784427567522,28784427590853}'),
	(14680066, 210, NULL, NULL, '2027-01-04 01:38:44.082015+00', NULL, '2027-01-04 01:38:42.91553+00', '2027-01-04 01:38:42.91553+00', NULL, NULL, 14, 'deferred', 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, false, false, NULL, 'deferrable', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', NULL, NULL, '{"kept":{"$t":"tuple","v":["early\n\u00fc",{"$t":"Decimal","v":"1.50"},{"$t":"date","v":"2020-02-29"}]}}', NULL, NULL, '{28784427566593,28784427566658,28784427585315}'),
	(17825792, 77, 160, NULL, '2027-01-04 01:38:44.549535+00', NULL, '2027-01-04 01:38:43.004341+00', '2027-01-04 01:38:43.004341+00', NULL, NULL, 17, 'deferred', 1, 1, 1, 0, 1, 2, 0, 0, 0, 0, false, false, false, 't', 'default_pool', 'default', 'host-31401-bf5b', 'execute_complete', '{"got":["first"]}', NULL, NULL, NULL, NULL, '{28784427568033,28784427568066,28784427588675,28784427592385,28784427592386,28784427592803}'),
	(13631491, 167, NULL, NULL, '2027-01-04 01:38:46.459848+00', '2027-01-04 01:38:47.457935+00', '2027-01-04 01:38:42.859754+00', '2027-01-04 01:38:42.859754+00', NULL, NULL, 13, 'up_for_reschedule', 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, false, false, NULL, 'nested_reschedule', 'default_pool', 'default', 'host-31401-bf5b', NULL, NULL, NULL, '{}
{"number":1,"parts":{"either":{"state":"{}\n{\"number\":1,\"parts\":{\"far\":{\"reason\":\"it is not yet 2999-01-01 00:00:00+00:00\",\"due\":1799113124.2926784},\"inner\":{\"state\":\"{}\\n{\\\"number\\\":1,\\\"parts\\\":{\\\"passed\\\":{\\\"end\\\":\\\"event\\\",\\\"value\\\":\\\"\\\\\\\"early\\\\\\\"\\\"},\\\"open\\\":{\\\"reason\\\":\\\"flagged.<locals>.<lambda> said no\\\",\\\"due\\\":1799026727.4579349}}}\",\"reason\":\"1 of 2 are ready; open: flagged.<locals>.<lambda> said no\",\"due\":1799026727.4579349}}}","reason":"far: it is not yet 2999-01-01 00:00:00+00:00; inner: 1 of 2 are ready; open: flagged.<locals>.<lambda> said no","due":1799026727.4579349},"signal":{"end":"event","value":"\"first\"","signals":["part"]}}}', NULL, NULL, '{28784427565697,28784427565762,28784427590948,28784427606833,28784427606850,28784427606948,28784427622929,28784427622946,28784427623364}');
INSERT INTO triggerer.trigger VALUES
	(24117254, NULL, '2027-01-04 01:38:46.166045+00', '2027-01-04 01:38:55+00', '2027-01-04 01:38:46.166045+00', '2126-12-11 01:38:46.119651+00', '2126-12-11 01:50:56.119651+00', NULL, NULL, 0, false, true, NULL, NULL, NULL, 'aside', 'default_pool', 'DateTimeTrigger', 'failed', 'timeout', '\xb6d68c8bc10588eca4a435aa0a3d4a9bd354eeb28c259ebba8622340994ceb54eeba1802ab01cb7bb88222743fcd9c8a71576d2333eff91a30', '\xb6d68c8b7d3b4c5182f1001b4f51f0fd9d0b9eb7552fdd9789157692953b05a025020bbc89f1b71d877916d1a4208ba4802846efb55e80fe82b9194c4f2ed9a6a7e6e2a0e0e358fd1c325bd58f3a3b8d1e18dcb66afd0e9b54dcba12de2b3996012d2bc2a553f82b5a195163d54b3dec02cd1839c141f1b2c7134dd3753bd524ca50dc6a98e338703df4e6d97d8a12bc34638747826ff588251dfde92c3bb35db0320c1b5ed126e3eef1188bfd2f0a4b9890b0f6cfba82ad09edbe8b98b1459817d934d8d5a4bca36b51902b6dccbe898739335c'),
	(24117255, NULL, '2027-01-04 01:38:46.167572+00', '2027-01-04 01:38:55+00', '2027-01-04 01:38:46.167572+00', '2126-12-11 01:38:46.119651+00', '2126-12-11 01:50:56.119651+00', NULL, NULL, 0, false, true, NULL, NULL, NULL, 'aside', 'default_pool', 'DateTimeTrigger', 'failed', 'timeout', '\xb6d68c8bfd5e1580b217f2f9e23b3ff1088273dc2abe1268461293dccb94d12c0fb4f01e6a912c28e884d77fbb9bcc5668e5da473d10e23e96', '\xb6d68c8b387777a68be704d93b9d1933b1d4796777b9ede33dfe9bd1620b498b65b9b9e4f74ea180c248c16738c7aab64f7c9329a2c04e70d3e381a0d4f25dc31e0e947384c5765c8ddbc04af72158fd53a711c990397ddf03ad104b4c35dedea377f8cc0666dc883738ed8b4168864a3e2c14af79e02fe431cba6e814d0ccfa5476356692c0809502b431ff3a5c10ae8eeefdd253f6f39f78fad6e5e5be933f1970723ccd51a171cd246600352fd8e4103d5b14c92acee1faccd2c24ff3bbb3c562a8965fb9f87b279c265384933dfdc3d24e5f'),
	(-2, NULL, '2027-01-04 01:38:42.088218+00', '2027-01-04 01:38:42.088218+00', '2027-01-04 01:38:46.512721+00', NULL, NULL, NULL, NULL, 1, false, NULL, NULL, NULL, NULL, 'default', NULL, 'WebhookTrigger', NULL, NULL, '\xb6d68c8bca80a95ab75d69ce2aaf4508d4488090247951aede71bb28667c5fe90b6a6ded4675c3402bdbb3ab5ffe2dae8444b0a4', '\xb6d68c8b7abb927c21002b8b9bc19a662ceb3e5aa4148bbe3a57c94714f7b58ba54b1082514242e0c847014c52423e891fb7c361eaabd6a1ca617fe657917bd50ac69d828e31e122be37a0543036cd40066875a946749cd8b979a7ed3709507fd71262221a947de4e2194c76aecad2fa6ad8b1cee0'),
	(-1, NULL, '2027-01-04 01:38:42.088218+00', '2027-01-04 01:38:42.088218+00', '2027-01-04 01:38:46.512721+00', NULL, NULL, NULL, NULL, 1, false, NULL, NULL, NULL, NULL, 'default', NULL, 'Counts', NULL, NULL, '\xb6d68c8b2e0754151b2e965e759f69274180f171b5cf37ebc0e26a6ce90779d76dbb2592d41e', '\xb6d68c8be5cdb03a72c906b235a481b0e23e7ea1f4a293235db635dd578f7e69a080bdaa21f3f4de73151a6c575da91e9013ba7772c007a1b01c1080789680d751d79eed8014e70c535b678eef2fcc4b53da49fc96d704f1a5cc72c3'),
	(2097154, NULL, '2027-01-04 01:38:42.341565+00', '2027-01-04 01:38:42.341565+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.25787+00', '2126-12-11 01:50:52.25787+00', NULL, NULL, 1, false, true, '\x3b4e5d8558d274dfe03e917bd686df13433246457fce3b64d1c884c6e7eb27ae', NULL, NULL, 'default', 'default_pool', 'WebhookTrigger', 'failed', 'timeout', '\xb6d68c8b72cf1d75adebcfecf851312d0d9b2d5e017bf73763e12fd9f14fe8a266d3a831adf57109e2fa4dc7560e5ae778c06d39fa9a9f3e2c59f8fa44bf38a6da62b48d8dd6a9f4', '\xb6d68c8bba5d6a743261d3998a1ead856fa091ac866e27d8b4ca7d1d406cc1c9efa8cae09b518b3285ab6e2576753e7bd15a14f02fb8f38fd1a1990c9be4653a87e13124573479bc2f199e03ae1d76e275b0b8b9554e2404a89daf8151c7199c1cc4f3b16e1508508b1dfd014302afe7e549a9494589479fbce30b3198acc0d5e52680f29b40f5ab0b1e54c7d7aee2b6e9ce98f7a3a273e6c6aed8bb7e461dd35aa135c62b2ce0a3ace24eb315e61251254ee54ad9652f47da886142be65'),
	(12582914, NULL, '2027-01-04 01:38:43.706163+00', '2027-01-04 01:38:43.706163+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.436693+00', '2126-12-11 01:50:52.436693+00', NULL, NULL, 1, false, true, NULL, NULL, NULL, 'default', 'default_pool', 'FTPTrigger', 'failed', 'timeout', '\xb6d68c8ba05f1273e545ae996bb51287715e0d2aed339e98482f7d0c682da429e2fd2352df94e30a332a9eef9928c27d5065d4a24ccf5ce53b09758808cdfc035c2106f888b088aeff09a0c4fd6aa2b63d9400cc30d70c783d7d', '\xb6d68c8b58688c8907c813ad52ff8d7102091b3a977f0ecd43a17c34bf3ed935ec45559e8b347367c496158f9602e4d92ab399760dbf7c7ca3350e3335a4298ff972e7431d52d0e28f3bdae2affabad9af18aa2f6e444775ad2b2c3168a065abda804f1247cdf348a7d38de9efa31bd2ee0db2c6d310243b33e4db6cb7d1157cc4ce5c4055aebc7f8b87df268e822c2e9aefa5d3d5f3543e17244a781287ecb87faac8dc54896ef092a9d26f14954402d1da04fba10bbcf8aa197a770cba79a45b59edc65f3d1e0dac1f7b7a846e40462fa0a643887e5db70c20c0599e0d9d4011656d9255f843fca4abf300f74cf5bf43bb355b37bacfec3df333776a98b4bbbbe1a88e8bced088c107f24ca7e455a8a387f8'),
	(15728641, NULL, '2027-01-04 01:38:44.420283+00', '2027-01-04 01:38:44.420283+00', '2027-01-04 01:38:46.512721+00', NULL, NULL, NULL, NULL, 1, true, false, NULL, NULL, NULL, 'default', 'default_pool', 'AllOfTrigger', 'failed', 'timeout', '\xb6d68c8b333070fa7f28290857f41551e5f216f09b95ef6ac436ddd92c92f70a2756b1852c9693295e41962d3d5f108a023499d30f1a3ad13c7d5f730673eb8a0176b730004ba4660cf0687b0e8151', '\xb6d68c8b243089d81ae61f9d59571943419ec04075934b2f57f23d1c751a2e9b9e92ac63b7794c92ed36cd55c18c5116909381d5a61c6dd683217a1fc463d6084ce0e9f3edfd4eba15f6fb4db8d589bd45620312af76f190fba221caab8a589dfa26c54f171a79dc86f34d1b755f5b62f1b5ed9225ac92fe0c93287fce4bd777d312179d5c15eccfe0ac99f1fb0c62134deef484bdd01ae7f6ef2b2b1286d5661fba06812bf2f3fbd59962a8414a7b24e34acaa000c9b09b34f4b4bfbc717f700c17da9efacbcadba88c2386b18102cc87fefcc521ae07bb4915db17135cf144e6cfae69102071daa2d3a23286e254986577393db88209c8cc9a3cb7f1d0dc000e8516607eec51a1950dc3cef830b52176331abfcdebe21571f429f02b99116146091c68f89890d5449e1135b182d623090c1e6b988a54229f3267e80c7582e281588d43787c7b3de71b3a5642b301630dd92572732cfa4257a7ae02c76a795b5b873f22f4470fe42c0d69ff3940075608b1d524caa1562d99fea2eee2b1543414c2027ec34a2e829040c37247e8d3eaf9bdaaf87888cdc10dae1fde468fc7340b2ea5d0004e705a8fe18c0a9274b0fda635b958906dd806d13f3170626e3eeb38512dcfdd285bf97732342e14ecd1f793d717c9435377c2'),
	(13631492, NULL, '2027-01-04 01:38:44.063378+00', '2027-01-04 01:38:44.063378+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.859754+00', '2126-12-11 01:50:52.859754+00', NULL, NULL, 1, true, false, NULL, NULL, NULL, 'default', 'default_pool', 'AllOfTrigger', 'failed', 'timeout', '\xb6d68c8bccb21842b7de595830adcafee5c90475f4b609b854eb3de58b026bd19ab9e1e7648446d41450dd8a71fb7a3b83a19b6da78933fc59331cde878afda6282a15feb0071c104c2f10e7e5671144e9828e58505ff8e1789a9f4ddae05537182557d47d840b36faa8d1bf873a1cb1b34225ec3eca09e41b545b6ee6f276488f', '\xb6d68c8b2abbcf806496208a2b498065f43e9c511964ebdf110a8a440f6a4429d7312e93757637df5da4a6d3af4c64e3bedac67da5c32e445456286b08fb5d21379dc71d297d5fd9a4d8262ce2e9c35f0849d7e50a24cea746e69f6b381f7c9e82540414be06313d5cc90ac4dc124fe9100528804b5fcce51eca0ad049d718117837aad7376cd8ed1b923c52054c1559b773ea6b1e19b88ca745ce0687d23c59048e0edfcbb96a8870dc68d17276b691f0be92ff89af9d1535be080f8f1a0950327f66ce3901793c76d7db878430590ed2a05d76d78f0fef8677de0e0ca3f1003aa39fd5175862622876a3a7cb4c825f892f9f0c3bd6a9daf43100643a6497e444818f9486e69010ce1d820175742b201fdd5fbf179c983137618dd89bf010a6a01999c6fff669328a9919f522350307db4869263517913edbfd561bf84e744bba23af66c72d97111acb66fd4b4c3f82c2bbe740bb1087d6aeff572705a8ed12f9a99c7ec03104cba5c37422e15a991cb7ccaf04dc374b86021ea9fefdf6d2b63724084b6d5a9ebdb279de22841cbc99de00c1c0157da740eeaa875809ff04956bd460e8e6b59a863c83ca1122cf77c0b246217410300c9be11eb54314d82240cabce665e4bbe4c8fa19f41fdb904f152c8d5a079cb826bf05e97239b4793149e7891ca96d9660d7d79a40a1ac8fefa24fd586801faaf57016f7a217e300fbc3f6238c78bbc2d562210ad78a322c2c6403a224c0da79cd98fd9ffe08442d3dc5e6b1260ea7b554333c1d86ca6310640e603b60ccdc6763d5a9ddaafe673c9bc2c74036593aa1975a349d83620a37e08fef8ed39e86da3ff593c716b089ba7a15bd8581fd5409a852d99600b5788be977b8c4939488847a2f3f301de8b24d47189e9747f64305b8da2d926b9c3a4be7da8de0e1c1befde714951f9c272b2df6eed77b8c05e90dce97dd40110781d5c6b8bfd4641cd74a59cfe6ee4fba549f3dc4c6858c5bdbb4ed85a8008d7f51ac2760f588c71fe751410f353950d8cbd340252d8ed34cb9d19e719f438f20a6a5e91c4f3db83c0e9bd9a776d1402bbda1580b2c2658a679861a8849bca3ead357b61bd9e54d402383ed8fad9de2aaed9b7f35da3bf73176d7d6eb74107e97666eae8ff4279b5b964baba69486389f670c112d9f4e86f5fa96dbf957c21a69ce58bedc26bb0850bc728fbb8b02170f7ffce7528f16db985770c454a5152c12077c7298b55a67866692b579658fb4ccb87db29c9b8b045a6aed45644f0eeb7e79a09cfe1131d5375fae7ff5fe23df3d5f0d964305a7eb26f9ad369f3ce6ea8439cb196a7fd89f55ff6d89e9e0586cc255c8f0b93405118f7957d751ffb2eb26c4d925ea51a31e3b1097901b530dd2522e336e84cf5ee6414c3b41b6c02d82f97c7d7bbb74386b6f5e06660b683577317b4e6ecf39d134ab6d6342e15bbf63f1b71d3fb6c795c3b8e218179b5cbcf44c37abd70bde4dc2473a274340d3f8ac04d55807501d9ad67977cbe86ab821d7033ec81e406e4b37721b638395efbcdf6df1a142b391dcbad2953c3a1c78b800805d2731c0a513dc1589bb714c1b8353df2c8bd4705fdbff3233e8d04bd7e357c64ec01d6525894e6c54627f20d8dcd96644836af940b1eecb83347ccad3c5557e9688e5cc0c5cc5eaef0951cb22c38fe62e7c3b41a003f9f923ca8a85658b9f48e8f7163adf68c0153773dddd38dcbffed36d9ee2f145c97ed455ee5be3f97f14fb1d3088a729094f44e21e04ea08e960229a236969c2d9e95b086b9a51155c92e89e141f9715ffa23f4df5bdf7aa36e33640a8ba2e84db048ac88157f4bcbffb56568aa3bdb0873486b3021b'),
	(13631493, NULL, '2027-01-04 01:38:44.079639+00', '2027-01-04 01:38:44.079639+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.859754+00', '2126-12-11 01:50:52.859754+00', NULL, NULL, 1, true, false, NULL, NULL, NULL, 'default', 'default_pool', 'AllOfTrigger', 'failed', 'timeout', '\xb6d68c8b166b067169536202fbb8f8cf624fc59e65cf74c2090910f0b4864c3fac399d5ca082de75c94c7c190589b5fda84e45ae9ac0e40778fb8d8c078634b56ad9a342b655b7170d16a6557fa02b79525f8da3e93bb2c35709f0c3716190da0ae9262224984e70aae962c299fa611967cb5fd0305766161e98237815add25c69c4e8bd34662ffef6bd6f02ea7152cef69a4afcdd5ff5830c73e8cecd287d7d64658b283ba1b996ba8cc4960341ebc0deb0e355c1e6a9c7e3bc2133f4163cab4a21befd437cbd3f4bf8b322509ddcaee32c50e9', '\xb6d68c8bd8cb04bfc5a60a600ec92e570e5209c807e80be2c2efafa784007fae879e55712cf3dea4f3760b6dc576f8e79171d00d164197e857b7e1c67289850dbb5df98ea2cd1c01b356ad769fad957253d29cca67a3a3bbd6bb1db819b100a7e6333f1b4927e5a274cb11e49bec3bd2c3ec9107ea39a721b81d75f0e734587298fcf97fc788c58bd0a3c2a13b17905268ff123b877609d7bb0f425b4cf00a177a57288c7879e91397254edd136dd4023fb2280fa774c6a496e8e828b2e0d72447788ee122b47763d47ac8b9b445499ee2cb3ad127a45476684d6eefa2e9c63c1b286869ddebe9ff740ddddb05132a8f1c0eeb019c5593fa22964f375fbb836b70255325f526c28bc20b12109a8a37c803d71129f4cb5918f286acbe827a71c7bbcc724f55b09f2fbc763cdf8188088d9fb1502551fabbb0dacaebb3fc013211786d3fab39355a0383b40be8b49c732b335af0ca3661735699a5fd631c329dd2261b4bb32c6ddc3544e0c9635d8c8b3b078359d0b32f22d4a22ac1ae42ce03bace7c9fbcf7cc8810a2fd438c0d21123e173d6ac5f29d77ae9f24a60680c456e55cf2e30e366e1660ef932693a4f0c28ca65c31e422e7e903dfb444f98c251ce548729b3b1532dc847b63ce9054d1d5643bfc881acad2c9553c8559662c9eb4e9cf07487f96adee22511e6057d2688d790de2a64525ce193446da5d53b46801975270bd29c24512b58c40b74dc83c5a5a5fd46f70b0b20104ffbc45f61484596ca99609325417a1856499b60f6d7192d4544741380f1a881f4b3066ecdfc7e6c3d62824c3853a7d1dda2f4407ba837a7198362bbe84a3f4d54546c9a8472717e6efc1168106953a8c5f79e187be4fca0709ac574d14b2ffc7d91d161efa307fc605a2ea07cf8bcbb77757156224ba9f7b138ca642c117f57388bb7de98fa8f1f746ea2eb293459a7f6614066e05072629b54ba6e1568f13a5f1d2b4a352358ddec0330f843008df555c165efb94baae0e95249471b1463d9d936d57259edd3299ca67849eddfb8758fa718cb695e6e4170f449c9257b63e52f7fcdc6d5ca99ad4fa6c3226dc44884181373633dcf4066e62bbfa642e02db8598b6880c4158bf359219c2aa471269a16980beb912ddb0fe08900cef4fa4919dc941f71806be157b330443a2f7de0f4f97b1bc6c457dbf6e57fae8cbbf16669cc4b096c884df15f745b785427ecebf6fa05ecd67dc995a23c219c43e6e10945c7a4582ba73ad1c24d61dd5c50b48f34fe66de445c91f0023ff74134787cdeacfa0bda589046f0688c4f088d16402a1a28236d70524914376ecbbba6c5736e9eeab2ab23d63fa82dee1c0c45c5c8cec4165fa1e40ba601c33e9f1bf47c5a50d72cfdec79290d2c32ad1bef3de6909c2d2942bd03d2c9a594b72e181f706632038d8fea1359f41dad789ec76bc4329eb0363cb5e1d3f84bfdcf014b59d7f529bc2988b3a428ec566f04a4ead63c71be32d413f801aea61c5de87086a230b19708d693ec6965e996993ede3a81ad144fa7022b73fd9bd5c1097ec8b30eca48bfed27291ea340a55c9cacd2bec388a9de47e12ad033ad86585b43d81f700bc4da2c347c6adde2d4553f101c8caaaaddbb370c9b0ba91cbbda6d4341a879e8964a14af69b8addc7cecd3e8d46c686d1459a08d593ef832bd74c8d743661c4edc7f67f187b837a6096fcfd6fdaa439962fd306f59a345e165d32020bd0ac292928d06b8e1d5959bd7f03afacf392a8f176d133da57220688bb651c9c04f923dfdb22887714aed4eef94d136851106e1b56f3ee3e70a87784592c3c51e23397cfcf18bff0db62235457d491b56ca9ea305aa5fcc7c2ff879e5ea8610e60abcfd18e675305a912c8b547eaaf294d7ec643af979a15b2510569c6062c51c7ee022002d811faeac317528a2fe2afb5a80fc3da6305d88dab963bab0b66fdf17f1a78a49865f68ed49be418ad6e4539693df13c5cc7912ee102d71c672899c67c3d1d13d1da3ca89b3814a6206d8938c2eeac5214e360ef6636fc3e2c7a5a81c4fdf56d846088f64d9b17169122028d1265dbab6f910042d6dfdaea753ac7aa1bf8277a0d38a6d5ad908c81b8ceb856f77f6ecc862c81881ea870e582bcc5e1f06ebd368914b48191e095364eaf0c1532d4afe319ffa384f65231d9d5488c5302f7b6f1b47af9aae02d986ac3ad58264a5253321ad20b3cf95a08f27118ad6a7e30de4c76f6b16a051350dddd92ceff47dc918fae03cc7109da618cfe137934f572c98352bd9c049ae06e6582c42316abdeee062878e4611f6d134c1eddee4d80abfea28b0565190ed56c790cd172de90686cfd2bc59d3c234e7ffa630e1c8898541ba29c8c6b3153895dc17d2107476f866acec631ca536dc85f3d396763a9c6a436b3f0fbde65e48215603fd3e6692ba264193049cdc2414adb22419ac4616a452e6f204b39f071e35cf6eee02355debeb6f52c56f2e8f2422bf910c58ffbe04d0143318cbbc292d3a27665dde74a9b7dc86cdfc6f802f5cdddc1647b71f45ec37be88c2a24d7c575b2761d63c16f0954f789db637053fb6e2b2dbdd9b67292d82051ad2c70cee808ac42f88df0a8b7aef28cdf85df386df146fe5f62527d5463e00559f9fe4692dee1466b1800bc058f039ab655b0682bc6fc7c50d8867ea607373cc3f5f532313c9ea153056f8b2bf91e1505b9cb665e2bc4c9e4314cfd0bb0f50d79c5af07719f28a914129eceb01a679de475b143be527f7a83191cfa651aedcede2552d9731249eb37fbf7682b73aa98a3ad4ac51a49299d719045e7f2686cb7db72ed7455a481da1b6beee59dffc02c8441da2e468dcda34bea88ee7ca40073038974a307ba8c1ab2d71aae25cd568f4ffb8f78d9448bdbb1bba0b133d0c0633c710465eaf2648181af0b89230e105612b6cddd10db18108aa8ddad22781c8e21b4fe04413ec0f85b5162399af1fcdfdb197555b87adc66281b1c9dd21bde38c2777283cd67e6aee48309681e8a4223ca976663c3ace3efd0d68bf7d9c6ec89523b0c215a86521945736667b9b1fb750be6d5ed9a558dee95bc8563b217f09c543c63fceabe830e988fee0501013dee05b5e41d78306ce8664e9b97d32d80e57bbe56f311957870c6dfd4d4cab7817864a586af92b11e71c092a070b8e8af392bc043765de6381b4bbb1a58c18543c50394d866ece64afadd1d268c803356ea958d380724857bca39cc09473774b9b3e7a14e68c7360950f90c4dc44e9f7c75950a59af92d642071a2f987eb911bd1339b7daa3160d67a0358f8ff5e0f485d4ebba23a453c613de8489f9ca18a40598f5550b6b2c78c43069bdc9b95190d90ff588f38cd06f06868093050908f254d6e71b5a5f6db45b548cd3bb4d2c0992aa2c851527ba281ffba96ae427b696a2c9cae8df3e36100b5bfecfc750728f5105ccf4151f261d836d66d9ba8fff7cd0112fe8d1145cf6749fc81ff48011f97a6ee43d97b2bfd0a3ddfa34ca32ce3437fef02018d8f8a469a5c36cad4b52e914c46b81af0ab355015886c13591aa43ebc9b0d0c3fd3c6b8b41c010daf16ea44546057a9c738fd818951758685ac43e9b24cb4d5462b049865e2e0009e41eed7446df4eed498a8457c0024510e12c20df36eb7bfd2082e6df37cc4b78c5b9478a230ec310c6820a5fa2bc7083413bf44e4b77e2ea73f889539957dcf648d0d4e6f1021ac1f4507a15957b4a84c0eca6607166f2d4ec90b563c554932f151ceb8234337dd99a75145f5c1ad941bcd7177ce4c7f7128318418dc5b91949bcf2b7cc09964ae21e8f7057683116e223ff064b8cfc3eb8a04c1a9a38f51658fd35c8b879aef4343572d0b3308da414e4e47fb6e8929da2a6b814ea7e1060f47754a44b6c0bfa21611da68c75911978a2a2b7a255f9388c22059e2e8f3ca029c9c23dec45ebacf45ff321fb3a859fc4643bc8fdeb826acc6f85a3ea119392d0846fe1efc9384e6059d5bf17fc0c0be194b96d513b9f72f2c568a38cebc41c1be03e73f1c96fab6b425f9662b87979e74f4ebbd3decb4d0052ab5e1ec4206ac4777880a8b829a5fbc653f77d7a58ef2b2e8496bc1735'),
	(14680066, NULL, '2027-01-04 01:38:44.082015+00', '2027-01-04 01:38:44.082015+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.91553+00', '2126-12-11 01:50:52.91553+00', NULL, NULL, 1, false, true, NULL, NULL, NULL, 'default', 'default_pool', 'Remembers.poke', 'failed', 'timeout', '\xb6d68c8bd80baa785be17c77df2b83ce3ee55290ee53bb61bee76a3847f706ab6c2c7ea32f297559086413e5abf194cf2e942cef1cf5e1395a', '\xb6d68c8bc16a3fe1d4a7db4ae6b57f86e9bbf82ddac415e8775243045927153661ed8fdb12fda59966557c11f8db983a07762b8257bbd18d1c65977f47c479b316a1c17ca72d7657f46c8452dd2792292ae6ed6cf7e2cbcf12173007809239102556aa5a6b1c583b6f7a23bf94e74793a438c8c331a806d56a0f3de4559de0a92740f0b4228fba8eddff170aebf153a60a259f302291e55e13469d68899b4d85c2a61324f920f9d17882b24a30cab27b96ee58dbf7e5979c30e604d68edf88773e3a5b44ab013102f409c18ba551dd661f69fa2c606b57fe5090168af9eb07e911c72a90980a31664c02ea73385cb7c7d37a1576ff34f5c0b237e0ddda5a9ddf8667f92319d48b7283086b86eff0a4db5e0afe4df26113e55c03f40e4cf2f37bae318970e571f3375d6a7781fe0585c1902f573115c8eeaeb0a8df667928e05071cdec81737d11de7749b4a020f387c12993ce5c2b921a357ee8b33ec7e3de2dc52d36ff39b926b0cb3e850865df3a4cd501b85ea241bbb5a9b0c9957298b393a7a351b0474298490e183dc3f4dd643733293652b724a3d447e9bd5f8baf323b4a8d02fdfce1777c5d1dfb578100f717eb7803461cfc038e1ab6745c86fdcb33ca8bff53272047783944ed36a0c1448c1a21'),
	(17825792, NULL, '2027-01-04 01:38:44.549535+00', '2027-01-04 01:38:44.549535+00', '2027-01-04 01:38:46.512721+00', NULL, NULL, NULL, NULL, 1, false, false, '\xdc8ffdbf2736dbdf39508017ac594e0d069f3eee9b0f29ece256aa7d831f9ef6', NULL, NULL, 'default', 'default_pool', 'WebhookTrigger', 'failed', 'timeout', '\xb6d68c8b615e0dab47e6a2938ff0b20fc38eecdbeec55161573a3172acf0cbd74cca9ce2e501aca46093e114d874a4dc7023', '\xb6d68c8bc0d8731057b987fb0ccceb48f943c350e795d9f6460488c9263ef4780df4d7dfbf748acf159ff3c7c8bc9c09bc114d5f5290e8ad68643660261e4a0ca1c88a7e454e30f021f927854f028dd9e929678d29f1e81b6eee62e3b087073f676393a6dad6ca624bbe576c9e698803590e4a26a2ec41d76f6070da4d6521c60cf86926795febf2f7e038e84e9cfe7cb5'),
	(20971520, NULL, '2027-01-04 01:38:44.300463+00', '2027-01-04 01:38:44.300463+00', '2027-01-04 01:38:46.512721+00', NULL, NULL, NULL, NULL, 1, true, false, NULL, NULL, NULL, 'default', 'narrow', 'Flag', 'failed', 'timeout', '\xb6d68c8b7b22d773f6be2ac9ae1b5139812b90c00c10a091676e9ee69b7a90880c58d5de', '\xb6d68c8be5eefed3cd226247b06115ce258f6a781e34dcc3491f16f2cd60107c200bfd94192e3a48e858a757e6cac5fecf56545888497353ec2b7631ee0c61cbb7a2d6e5dcdb4d0bd0baa96aa6226e1b64aecb851b4f3d9daddbbf2dc57941c61ed2e13d18a4f5865d2872a5fd096dd6c19ac8e9d2caa8331e257c62052e1a6623e02a7e'),
	(20971521, NULL, '2027-01-04 01:38:44.304544+00', '2027-01-04 01:38:44.304544+00', '2027-01-04 01:38:46.512721+00', NULL, NULL, NULL, NULL, 1, true, false, NULL, NULL, NULL, 'default', 'narrow', 'Flag', 'failed', 'timeout', '\xb6d68c8b754eb2eb396ca6fd2209667672e75acc6862489738b136aefc2f100735ff6ea1', '\xb6d68c8b644777401b7536baf231f91dd92321a753da4ee93063090079e22c6f0acfc41363b5e24b370e09bf627b5ffed680ee2a446d8ccfe3c40503297d5eb2429f404ebd8c604f8ac2e4fbe6c121b9f848137c4bafc6f3168d45ff0a911133415fb64ead1baadf2a7dc022f946f58703509e31c3b197795fd0c8babda9286c5e921cca'),
	(24117256, NULL, '2027-01-04 01:38:46.169091+00', '2027-01-04 01:38:55+00', '2027-01-04 01:38:46.169091+00', '2126-12-11 01:38:46.119651+00', '2126-12-11 01:50:56.119651+00', NULL, NULL, 0, false, true, NULL, NULL, NULL, 'aside', 'default_pool', 'DateTimeTrigger', 'failed', 'timeout', '\xb6d68c8b75c0e37b09ea4a88503558df930c52ed19af30bfc6d6cb7ac3cb944d08d238296113c2614452b108164c04cc507a6c241f1af67455', '\xb6d68c8b93eef0c736f5b0844709176717c95425bc41aab270d1544d978f92297962d5cd5aa437c02af67279b72d2e137cfe2486591ec544e37a1c237df9354f24ac9968af6fb3d36877665c70fbf585a7a262ae72267daf565773dfd7c4b3dcdff99c07c187ee893bd0f88433bf78d52a962d1267f8b6d9a0eb0f22ef7764f900cda3b980cbbba6b5b10852ed2b192cbf5bc4168b0123edcc64d9cf2f0e05de25aac297c8afe2c1f11561ccc6b8a93a23bc7cb24d217ce634afed0c4cbc8b9216d6110571281261877f38b90d1115177c38cc9c0f'),
	(3145730, NULL, '2027-01-04 01:38:42.446504+00', '2027-01-04 01:38:42.446504+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.27027+00', '2126-12-11 01:50:52.27027+00', NULL, NULL, 1, false, true, NULL, NULL, NULL, 'default', 'default_pool', 'NamedHivePartitionTrigger', 'failed', 'timeout', '\xb6d68c8b526b02ded77d896243d0592f272aa9554baaa5728e9a47a8aa96b271a8f585f87f9e1fcab8b1aacad3538dbd756c240170c84d9624f137ecfc8c4d2fd40135ccf1e181de0fcb07c990', '\xb6d68c8b320c891193101212c48231e968c024bcd1efb00a73b69b681416453b0f9188759a3e780737ee484e2dc55e480a251df57fedc9b0f5388e4aae0221938859c47815d73deba36e4ad1ab65167522cbef621ece5fca84c69effa8804b8a00029a169657d7d6291ac84a8fb1caa1021378c5dd55cce95fde400a2ac4197db2244f61d6c0a7c9db4aed5143a7a4c2d3b3b3e2e10f311602b2502e8a23eaf938246363ef1c982fe11c42c9988684d9cd509d5fd7461d4acaa3f1d7c3680e19f0137406193d5b0c8a14996436aca9d7c79f7a8549a2990d003050463d48a1690880857fa20c106492424990a2a5b274f68767e0b6945e9724498d5283649cd6a8e46fe2fdf4fe54bb94bb3e897de5fec272c27867a5a14a0d8b31'),
	(4194306, NULL, '2027-01-04 01:38:42.561442+00', '2027-01-04 01:38:42.561442+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.283238+00', '2126-12-11 01:50:52.283238+00', NULL, NULL, 1, false, true, NULL, NULL, NULL, 'default', 'default_pool', 'HttpTrigger', 'failed', 'timeout', '\xb6d68c8b7505b34f14ba04c648a696713fb623f9f837bd793c9470608d823aee9ea83141d8dd6c092e4cd2b4c5a88b5a09b5c16d447d993f75e5c5449812ddee34ac128a92dc15c6330b2eba427a80cac0', '\xb6d68c8b3d289f76b7d7bfb9052256383755b2935e43081c4865e2a0b8d0613e5eea0d85d8f6f000ff3cdb1cf4621f433d24bb7588757eff222011dcb3a493a4bc3911d89129b0632d1566d8e1f264f8996cfb85b0beb8b65dca410c7c41fc174f02ce4d82a431c9e4ffcc8382e159431ed7054cc67af32f15a14f003df79cff49365937242859b3c7572047d438227c7e8d9d2c4b9e16555fb2f87d8ccdb81603aedfc0825a9ce81e4644195cebc9e2aa55d43251ceecca3911f89f715a57f4efbe0ac14b4fdde9250e7d4fc8fac34176fba44928c86861803eaf82c01f59dd55fab55bccb4457112ab3e06fc3d2ba2fe453c6fedc4ad34681dd21b4dec2b418cddf5266b2fe386afe95aa91f0ffea35000a6fa18a067f75bf56caf958b38ca5b846891f64a6746f195c69b0ded96861feaebcbf38a99802e8532b3353772b3c399fbb735f1f1088abf3ee2d2d5f62e48176c94b014e9c8be32b5d13911eba4a8059ba570f47b7dd5a4266d9d919f7145019c99107c17bcbea3054cec51c4f4995255067b8b92089fc64499edcf93b5b0a868c48239243d306c9825c642f0517147c851254794a45a54e4203b0574322729afc54e77854a11205127af74b0368385106317f520e40ada83c084847964bbd8ef83710e51e96f600efd253589dfdd93abac4ec2a975372805769c55b7dc94c0143f15cfc5b5cce8cc010fb47ae685ebd2177bfb74defa9e1d917ebf7f920bd5916fd20c1a7309a7b9fde222795897accd641a919398e7137ba3d17e8bc2cfe3cc89d939ebc57fc429e0ebed642f7817b7654a04f74fd030e1447152215806e9a98c573847ae7d99a55cb9418ca5ad5ae249ed2a77308ad44a2687a2bbe5d12f5874ae4554e7dd9a7d8704373766227237461cccf8432bfa0bee6e95e24ac82cd938cf05b2373a4553bd33a6201885797489b4995d2624cc3ef5deaa7214de5daa9d4f9cce50d8d5a7f7320a73598b68c4e14f04e8f3ea49474483f3cb694a973c5658b34e017834af19373237948ba9a9d518f566cce293343d19a7498c532971d8c0738b4e233c017382ea508e305cb9143c156ea39e954a9babedc2c4e56643cbc350f46bf50401e37ac98253c04e585ff69436a89ce312'),
	(5242882, NULL, '2027-01-04 01:38:42.636525+00', '2027-01-04 01:38:42.636525+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.291457+00', '2126-12-11 01:50:52.291457+00', NULL, NULL, 1, false, true, NULL, NULL, NULL, 'default', 'default_pool', 'FTPTrigger', 'failed', 'timeout', '\xb6d68c8b1db4765d7988368b32c3b28af270f38a88c9a51b1e854043efb7c6f5f7d88182e442df09ef1c4656c82cb4aca7894e9bf7c00d19f2afb7427805eacf416c985835c0851b82493f0a2b70f7baf1ca4bf905d4687b', '\xb6d68c8b6c5bf275a5a98c643089f2edbf7ca0412a50c9d1f431e26a7617f1b1b75d81d5feb10f6f41f1fa7ec79a4521c57c6912727a533d9b033dd5fd02ecf823eb3aee6a2d22cb2752aae7f52700e68238919af11bad83a944463f576e8068274ecd1d042a670c87cba26e6b1498f6d1b42839776c9c993316b00d5c6fe7da2caa2249a10a85e51e4e004feb5462198e07818c2a1b262a7db6a8194abf11a57b110081329d3265c45c8e3061ad18c2e4a73a67f88a72882c11f9306a124f44ae92d52589a95dcae7ed915b6486074b3dbb52e9b33105137c62b654b568a17cd6c79ebdf5eae0ed46765a0060e24e2d8df78cbebc2402ac0775a53dc05328395f008a1ed410b64b0f80a2a728313e343b'),
	(6291458, NULL, '2027-01-04 01:38:42.648307+00', '2027-01-04 01:38:42.648307+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.318892+00', '2126-12-11 01:50:52.318892+00', NULL, NULL, 1, false, true, NULL, NULL, NULL, 'default', 'default_pool', 'HivePartitionTrigger', 'failed', 'timeout', '\xb6d68c8b6966b44d4d576d021d04d0c47be318ba5bf8b23259aae75066524af41d222800fe62acefdec1411e2a3f13c9e6dad9ec140bbb550189a430270ed588e5e690ad543a51e59991ace788981afb6fd2c34998ac63862605db026bee5196488d7357', '\xb6d68c8b39d309e0c37c1a7293fee95a69c2507ec13f1b1c2d73b93dc56a82b0a80a887a456015d8e16140e263879fb6c2efffc5da46f6bbb2e94a9b15834341e0ee4414e6b29a5fb77f8c7b147aadd77d48082bc67d15295e74f66417ea9d891ce5f0f8cf73ebb183711bee60450f950dbf016cb8f7bab1af90b9305c87fe52d129c0f8b7d552dfc216f139a9bd80c6299864837a4d6c6bca24ed3486b52d61f5facdb9273186543ac1c9bd6f108205b170eedcfecd48e802ff4ca0a7dc59cc32a5bf66425ca5de801ae3cf925b9ce6a3cffd3d3f115983a7e02a3ddd58164321ca128a06ce0283b7e657f7937d3c3b81bab4ea44458b2090ca3ef245349c79c77646159c4563e4422c9515fc641ea8e50664756b33291e7b19c772970188406d3f2b6df1bfdf414a4968b29a2677c5'),
	(7340034, NULL, '2027-01-04 01:38:42.93814+00', '2027-01-04 01:38:42.93814+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.334286+00', '2126-12-11 01:50:52.334286+00', NULL, NULL, 1, false, false, NULL, NULL, NULL, 'default', 'default_pool', 'ExternalTaskTrigger', 'failed', 'timeout', '\xb6d68c8b478075bda6418da58acfe8fa8e78d6c2e100a0b7ca03233e84350d7bfa30b685f80f3f4cc139f9c0f042f3bb90b38222e0272549142db7293b1a35e1e1df6b83257e41512478cb98ac7cda750563fe7c54959b2992d08c1d4b0c7f4093fb', '\xb6d68c8b4ae9bee57c66349db1a1b9b57c0f69f6e5c5c9a90b00d089d5175e3f224e376212182a542f88e4e6bc748e474acf1b2d6340287b50115f44909f02f8eac73c2fa6a2272669bc234f54a120b03a1f863196fcdc86e5e6727665da00293ce20f4e6cbbad733456697bfbcffad7cb090123ff9e9c43c74c7b88cdca5b9458df29e646c021c3d5437794545b8e8d652724c21b165bad2005f6684181e4df17138f781bc26ad7a8106aa6b72b1a28b5e54d82b741cb358a5363c36935f93b34fb5e862c23dba5177026d58936fda51d5f32c55768a4047af48245e1342e4c6eb6bbffa8b5957ed8e3db3c97595d5b6ee588ee3c97c13e33f865100fb33222cd3f6a42d1a67d0ac4a1e694bef0f7e3522243cf3c3dd9bd9d33435bb230c77b44643ac13bc99a9c98f8ef6b62cb8961ff250ce6825e422cb46c778be25dd314f05f89b437db0acfea6f0a5ab5dac0b52aede0d76afd310db5d000415fbf959a356488827fbe53478de24744b36758fcb769d5976cbc68d59f84115631388fc278e57de8f0f742862016eed0fb903cb005f66d07a0a08398ca196ff60a955e0425ad2b27b9'),
	(8388610, NULL, '2027-01-04 01:38:43.349783+00', '2027-01-04 01:38:43.349783+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.385433+00', '2126-12-11 01:50:52.385433+00', NULL, NULL, 1, false, true, NULL, NULL, NULL, 'default', 'default_pool', 'look', 'failed', 'timeout', '\xb6d68c8b77ee35ac45ee0b1198147489cf8ec884bce6a3f7e8ee6bf2cbdad6fce014cf4e9b0f48cb76f247dab97e17', '\xb6d68c8be22cac0cdb0a5473fc72360b64a8934c01cd63b5a90572649d2785b3b971221488c050038d7135cd7d0447403313b3cf64f52a17387ebd696e91bb8a1473aab6ef15ad367919372a03bac739739904322f5da129d8c2fee510caf5dacd443fa70828b9ff497e3d06c5da80435677b60da1367b16a80a023a2b00318722f76e990860d576fa5d3020223232c7bb709c9b8d5f1e1f8e322bcc443f8571d7fffb4f0c36c9f788e93f178b376b7a0ce7d9ce1274b8df30d128a35394614182e3f66318ba902ef375e874347b1c594200ca771eb19999673e24d4871550a92dac46eb29ce81cc1708f0615744aea2a11b8b784b0cc4bcf0354f8709f306a8c741d34e0bdc44af4f260514e43d50f72a8e3032f93ca68bc06acb4c6dadc23b025f30db75c3b05edbf51230e9dd88a062e2e0f319bcb2ee8288aeb3fc8b7a872eb2cb25eb17822e09c0782db03d9537ec6bb32d847ff288577a4411d83f4fa5aa52746e1f53181e212026328cc317d5560397f6df0f076e950035e9879db4e9af20fd135397c0880f2a048e788c6fb433d9364f5a6def21a74228dcade0f14a8b3fe32ce3dd5fef89fb0e4bd51c5ad0a9b64007ec87cdbd3b78e841a772eadefb048650f0c721d0b6af368f0a3f6f18f18fa6496227ff1d1ba4c78bf24309ab601d770f99747e96aac549'),
	(9437186, NULL, '2027-01-04 01:38:43.364742+00', '2027-01-04 01:38:43.364742+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.385433+00', '2126-12-11 01:50:52.385433+00', NULL, NULL, 1, false, true, NULL, NULL, NULL, 'default', 'default_pool', 'WebHdfsTrigger', 'failed', 'timeout', '\xb6d68c8bd4061670c17bde783887b3b58a55917afc2c9c878ca74a7bf6446cac398ed004d48563a1e12d62e97c2e429bd3f85f0cea9527add907a882a34ea72e24285249b911c07d9730a42cf83fa173733f61a0b8a1', '\xb6d68c8bffbf4f7faa98be9a6d871adea9786fdf3441a500df5fa84ff514afbf46c492934de41b8a6db195d572d23fcaace756fe9d58dec163542feff036d4bc730cd630b14e36ff4822a78300543e1b503d0b958b7d08cd466d1bb77463f6f00e9d10bc01f7c026d443f199d57548f698673b7fcefda86ef031fb01849af327b8d21b78fde192ec4ad9253fb8714520844855b2151cf9be93335b66e528779c2b1a86fc3d8d4c9bce7294d371eccd50c6e7e6b7ce10eaddcd82b5028a20171c099ca63c9aac0c800c4e707694dc191e7397306665d7dfa8f20b3fd240e5a5c3ee09a344d6b599f5df87579a830997744e60179b2d417aab8504227695bc20350179f156b5ebacd0b28d327223827aca21fbf9c95bde1e96d3bf40784d3ca76c3a'),
	(10485762, NULL, '2027-01-04 01:38:43.372232+00', '2027-01-04 01:38:43.372232+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.417987+00', '2126-12-11 01:50:52.417987+00', NULL, NULL, 1, false, false, NULL, NULL, NULL, 'default', 'default_pool', 'SFTPTrigger', 'failed', 'timeout', '\xb6d68c8b1d110e7bd90dcc6147b86320722db7ed30cc5cf77e5f6b0d37bd717d61a880a50bbd374b2b46fc72e3b3fa2bf61b6c5f1db766cd13660d2fc8d9b7bcbee8cf7bf842189086299c5146a1', '\xb6d68c8bc75d5724f7dbbb5ba5888b6d91af4555e47eac2afbb3c041efeea41284c44e9c28fbe4eca6ad3c9e87ea51f24565e1544184c850c4ec4467b6cd5e0ce5e085d241a38ac9a7f2819fecfa5bdc712bba021d3aa951a4611c75de6da1fcedaeea9b0a1eda8ebee2f91269ec7b8176617e88fbf496940a7d127ce01432e71475c9d0f68b597d04b5c6edd1a51c6ef6581baa533eb5f2e8a7d402afa38f593331cdb1619da3f0804fcd04abf12683c8b35e2ba01579a2236177f022a0d5038d72a682f94809022fa43bfe7ddeb2196b076cfe3bdc44d43bf97c85564b391c408bee2c5ce4b5d3e372872e51039330513f1e20ba7b07bb62e74f15014bbd7dd1cd'),
	(11534338, NULL, '2027-01-04 01:38:43.696491+00', '2027-01-04 01:38:43.696491+00', '2027-01-04 01:38:46.512721+00', '2126-12-11 01:38:42.417987+00', '2126-12-11 01:50:52.417987+00', NULL, NULL, 1, false, true, NULL, NULL, NULL, 'default', 'default_pool', 'SqlTrigger', 'failed', 'timeout', '\xb6d68c8b1d3e2249bf3b006ba695902ed0d8b821a6ba835c1522e9a03302bec0b606f9d9aca12680ca61a153562500c38e41a64c8499e80061a18e323e7047e829a9991712c4ef5fced8219c849dc8c76cec1481c5d280c14d1a01227b616eb20fe043ff37620e44278851a3', '\xb6d68c8b29800137578101b2aad059533442a7b20203e1c96f2ccd57940389c21ce5f82ec8e495fee627aba09d859fe92ea6a0c787f7b74b4541dcb8d8fe05c20754ec89203a4a255d31ad7254758a6e2ea94df0c2578fd3f97925ce06faf77acb57b5edc7129a23e8c9c1261a91ef8d7512a1ca7d288c9508f95ef3d36e6f6a0c2807776d8e97ebc1fe89e72e864a77de039902b8fd5330e24a257db5b609f8baa9c886caf9fa5485a249741119eb13e07b5265657591e3c834c1b7f378b813552f914f149a292ac37e499ac55ed6aebde6250bf6004880a016108a96672e4acab55f6755f0473ca0404280daab3f5d72882382372fbb55823875d248cd8b5a97d81a3db59565db13286938d48270464695fd7b8b4d0c53c874d1d87aee09f97cd2e1f0f4fc2c1dd45e9de589f13cc0d27e9e18072e07483f1f435765cf6f3b63d09ead5241f6a828d388d7d355efe6fc7137f5f0569fbde45ba635a0e2e9156dc4c25d8e189b9bdbaddfa1129e84fa13df801eb0f57d8d8577d4357df86238b7555a488f8f89b9f28c2f00e17cbf4bacb0b802f7ae15739ccd2140954eb47cb6964134fca1f97b37ed66ef2f05c77ab2e1d2ddc2c355469f27f167710cfd4aecfffedbd2781849426944fc3b76d18a1943ccba9b10e1e61fc06b79ccfaf20054935681f4d7383b5d91813010477f5409086273bb15ba2706149b33e5bcbb8fc96d0094b652790e40d9fe74c565b39a7b77c156ffdda20e85600acd282d3dbe99da2fae264a190e3d57632ee668a8b28d118dc09d0dba4a9444b6513593f813bb3a240b41678f8c1c150b24d6cadfc7fd1a83c8c1a28712897d391e1d80dfb074381c2aed9e94f98112caa0c9a322661b9797ad096ff96a323fb361d617248c486e4ed89c14093df27296fdd775ed870faa4db7cafde4a4c51c0c6bd1fa8f79b5fb39d9c48d1b31ea9bc133983e4cf9464c529cb364bb1688f772ac15198ee8433187c166c1d18a9f82039f6488b15a64dc2b34704dadb889f45324edf88487eb470dcb61f59dc750cbe8e16768d7410addd49a9e06afa118b489a83ed0405df55c3291533d192712b6781e808f2ace24acc74a41e612816c91cea526259216db7c935f49ee002488e54ceedab5128edb6647868c1a8039a49c8175d5dd0e703905a60f50eaf900dce160274e9d3c37ddc76e564ba3dd9de80be65e08c7bf3d532042fe90cf8bea06b4fedc9f17be47771e38b8b76a9cfb5f5cab4cc6a64d64146a0eab803331cb2a6f535978a321df565d5692d4c39b2f8ceb91e5dd0cca3ab4910b1daf40b31505e80b57f974168e159fa343f533f3eea2cef24e1f07a526c3d077da18d1525969edf86edb44d8de3612edca970a86ef400d86ccf0f7e62eff1fd8b567b7a0222c638a308b63c919cc32abf7ca7839936c2b7c6f9b8d9d33a82f142716ec6d5ec838cd836f18b705ef6f6a367a4e31cb684403d3c116f60f0353a69cdce2122fec86d7d88449ac4d1bb37037c1a7c0ffc695148008f39c40b4e74a5fed1023fad279d790d0bb9cefa4563e545e535529f5bc79d7972fe972acb6c5c03a40fe16c5d4d18b88c4d648accdc2358c3a2f4a0fe0979263162aaad2bbe4f73210f12d1eb8b7291498f71f55963287320fa14531c3f2b9d74a8274b0c1685c167893901d8ed702d5caf6b5dd50627776f92a03a44fcd940ad873e2d3e1ab528afbd0c67b3077aea6ae0ceab46af084457a5020c21dfa2c04795d009eae32224a6217a5fa8e9a50806c66b48e8569bf93554e6f7e9ec2b5fe9fcdf6f53e07e9d0f564d22f06e7b1045c459b6d782491072f96fc5d25259f328a77f3a2245ac950f4f4a3820cc5a032ea87514b1de54554a582f158fb3171fc2cef8ceb1afa8a6bb9c569211e52cba2b5380e1558dd53e5af4e4e529f3447330d810280916ce4a3619a61c08c1d6f0bbac1efb410e7accce1f69f0ed28d89844c4a87131a1b3e95157db8c6be4bc187327c3aece35069ddf0f1e0267766f675'),
	(15728640, NULL, '2027-01-04 01:38:44.12797+00', '2027-01-04 01:38:44.12797+00', '2027-01-04 01:38:46.512721+00', NULL, NULL, NULL, NULL, 1, true, false, NULL, NULL, NULL, 'default', 'default_pool', 'Flag', 'failed', 'timeout', '\xb6d68c8b0ecf93acb9e176a818f183b56118a3dd06e11ad9615f460d62bd9b3357eecd09', '\xb6d68c8ba22c25c10ddfe4366c0abc87042306cb6c15999b75f8bb9aa686854296c7eff3afba514b2202be06c6705579d4af332243e9b32e2053d85a86dddad693a3e22983b4a54bc5dedaf1b6866c772e215c385be45d3abef236686c4073b8faa27b5a30234a131b357fa86e7ef1086f16e3958d35cb2ed1b53c89e56f35703179aae409dc2fd2b4e2e9175da77fd8f526d927547cfc10fe3b3aee0d092f8c1b1e2b48ee');
INSERT INTO triggerer.watched_dag VALUES
	('oldexternaltask_later_poke'),
	('oldexternaltask_later_reschedule'),
	('oldexternaltask_later_deferrable');
INSERT INTO triggerer.watcher OVERRIDING SYSTEM VALUE VALUES
	(1, 'counts', 'w', '2334cdca249d46a01b882ec0fb1b39bae54073918870691763e42ad7b7910c6a', DEFAULT, '2027-01-04 01:38:42.088218+00', '{"last":2}', NULL, 0, NULL),
	(2, 'signals', 'w', '4875878900d9ba16cbf8aca7a820279a838a06b72704a82d4e2cebd93d09d233', DEFAULT, '2027-01-04 01:38:42.088218+00', '{"signal":5}', NULL, 0, NULL);

INSERT INTO triggerer.xcom VALUES
	(15728640, 'pushed', '{"$t":"set","v":[1,2]}', '2027-01-04 01:38:44.114749+00'),
	(20971520, 'pushed', '{"$t":"set","v":[1,2]}', '2027-01-04 01:38:44.295722+00'),
	(20971521, 'pushed', '{"$t":"set","v":[1,2]}', '2027-01-04 01:38:44.299636+00'),
	(15728641, 'pushed', '{"$t":"set","v":[1,2]}', '2027-01-04 01:38:44.398298+00');
SELECT pg_catalog.setval('triggerer.asset_event_id_seq', 3, true);
SELECT pg_catalog.setval('triggerer.callback_id_seq', 3, true);
SELECT pg_catalog.setval('triggerer.claim_token', 256, true);
SELECT pg_catalog.setval('triggerer.graph_id_seq', 24, true);
SELECT pg_catalog.setval('triggerer.parcel_id_seq', 1, false);
SELECT pg_catalog.setval('triggerer.run_id_seq', 23, true);
SELECT pg_catalog.setval('triggerer.signal_id_seq', 5, true);
SELECT pg_catalog.setval('triggerer.watcher_id_seq', 2, true);
ALTER TABLE ONLY triggerer.asset_event
    ADD CONSTRAINT asset_event_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.asset_event
    ADD CONSTRAINT asset_event_watcher_fingerprint_key UNIQUE (watcher, fingerprint);
ALTER TABLE ONLY triggerer.attempt
    ADD CONSTRAINT attempt_pkey PRIMARY KEY (task, try_number);
ALTER TABLE ONLY triggerer.callback
    ADD CONSTRAINT callback_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.check_log
    ADD CONSTRAINT check_log_pkey PRIMARY KEY (task);
ALTER TABLE ONLY triggerer.dag
    ADD CONSTRAINT dag_pkey PRIMARY KEY (dag_id);
ALTER TABLE ONLY triggerer.graph
    ADD CONSTRAINT graph_digest_key UNIQUE (digest);
ALTER TABLE ONLY triggerer.graph
    ADD CONSTRAINT graph_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.graph_task
    ADD CONSTRAINT graph_task_graph_name_key UNIQUE (graph, name);
ALTER TABLE ONLY triggerer.graph_task
    ADD CONSTRAINT graph_task_pkey PRIMARY KEY (graph, "position");
ALTER TABLE ONLY triggerer.import_error
    ADD CONSTRAINT import_error_pkey PRIMARY KEY (file);
ALTER TABLE ONLY triggerer.migration
    ADD CONSTRAINT migration_pkey PRIMARY KEY (version);
ALTER TABLE ONLY triggerer.node
    ADD CONSTRAINT node_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.parcel
    ADD CONSTRAINT parcel_pkey PRIMARY KEY (watcher, key);
ALTER TABLE ONLY triggerer.pool
    ADD CONSTRAINT pool_pkey PRIMARY KEY (name);
ALTER TABLE ONLY triggerer.remote_step
    ADD CONSTRAINT remote_step_pkey PRIMARY KEY (token);
ALTER TABLE ONLY triggerer.run
    ADD CONSTRAINT run_dag_id_run_id_key UNIQUE (dag_id, run_id);
ALTER TABLE ONLY triggerer.run
    ADD CONSTRAINT run_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.secret_key
    ADD CONSTRAINT secret_key_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.signal
    ADD CONSTRAINT signal_name_key_key UNIQUE (name, key);
ALTER TABLE ONLY triggerer.signal
    ADD CONSTRAINT signal_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.signal_receipt
    ADD CONSTRAINT signal_receipt_pkey PRIMARY KEY (signal, dag_id, task);
ALTER TABLE ONLY triggerer.subscription
    ADD CONSTRAINT subscription_pkey PRIMARY KEY (dag_id, asset);
ALTER TABLE ONLY triggerer.task
    ADD CONSTRAINT task_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.trigger
    ADD CONSTRAINT trigger_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.watched_dag
    ADD CONSTRAINT watched_dag_pkey PRIMARY KEY (dag_id);
ALTER TABLE ONLY triggerer.watcher
    ADD CONSTRAINT watcher_asset_name_key UNIQUE (asset, name);
ALTER TABLE ONLY triggerer.watcher_item
    ADD CONSTRAINT watcher_item_pkey PRIMARY KEY (watcher, fingerprint);
ALTER TABLE ONLY triggerer.watcher
    ADD CONSTRAINT watcher_pkey PRIMARY KEY (id);
ALTER TABLE ONLY triggerer.xcom
    ADD CONSTRAINT xcom_pkey PRIMARY KEY (task, key);
CREATE INDEX asset_event_of_asset ON triggerer.asset_event USING btree (asset, id);
CREATE INDEX callback_of_task ON triggerer.callback USING btree (task);
CREATE INDEX callback_ready ON triggerer.callback USING btree (queue, due_at) WHERE (node IS NULL);
CREATE INDEX check_log_faulted ON triggerer.check_log USING btree (task) WHERE faulted;
CREATE INDEX notice_of_node ON triggerer.notice USING btree (node);
CREATE UNIQUE INDEX one_active_key ON triggerer.secret_key USING btree (active) WHERE active;
CREATE INDEX parcel_by_age ON triggerer.parcel USING btree (left_at);
CREATE INDEX parcel_in_order ON triggerer.parcel USING btree (watcher, source, id);
CREATE INDEX run_by_date ON triggerer.run USING btree (dag_id, logical_date);
CREATE INDEX run_gone_wrong ON triggerer.run USING btree (id) WHERE (state = ANY (ARRAY['failed'::triggerer.run_state, 'cancelled'::triggerer.run_state]));
CREATE INDEX run_live ON triggerer.run USING btree (dag_id, state, by_hand, logical_date) WHERE (state = ANY (ARRAY['queued'::triggerer.run_state, 'running'::triggerer.run_state]));
CREATE INDEX signal_by_name ON triggerer.signal USING btree (name, id);
CREATE INDEX signal_receipt_of_task ON triggerer.signal_receipt USING btree (task);
CREATE INDEX task_due ON triggerer.task USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX task_holding ON triggerer.task USING btree (pool) WHERE holds;
CREATE INDEX task_ready ON triggerer.task USING btree ((
CASE
    WHEN holds THEN ''::text
    ELSE pool
END), queue, priority DESC, woken DESC, COALESCE(turn, id), since) WHERE (state = 'queued'::triggerer.task_state);
CREATE INDEX task_ready_large ON triggerer.task USING btree (pool, pool_slots) WHERE ((state = 'queued'::triggerer.task_state) AND (pool_slots > 1));
CREATE INDEX trigger_deadline ON triggerer.trigger USING btree (deadline) WHERE (deadline IS NOT NULL);
CREATE INDEX trigger_owned ON triggerer.trigger USING btree (node) WHERE (node IS NOT NULL);
CREATE INDEX trigger_signal ON triggerer.trigger USING btree (signal) WHERE (signal IS NOT NULL);
CREATE INDEX trigger_unowned ON triggerer.trigger USING btree (queue, start_at) WHERE (node IS NULL);
CREATE INDEX watcher_by_source ON triggerer.watcher USING btree (source) WHERE (source IS NOT NULL);
ALTER TABLE ONLY triggerer.dag
    ADD CONSTRAINT dag_graph_fkey FOREIGN KEY (graph) REFERENCES triggerer.graph(id);
ALTER TABLE ONLY triggerer.graph_task
    ADD CONSTRAINT graph_task_graph_fkey FOREIGN KEY (graph) REFERENCES triggerer.graph(id) ON DELETE CASCADE;
ALTER TABLE ONLY triggerer.parcel
    ADD CONSTRAINT parcel_watcher_fkey FOREIGN KEY (watcher) REFERENCES triggerer.watcher(id) ON DELETE CASCADE;
ALTER TABLE ONLY triggerer.remote_step
    ADD CONSTRAINT remote_step_node_fkey FOREIGN KEY (node) REFERENCES triggerer.node(id) ON DELETE CASCADE;
ALTER TABLE ONLY triggerer.signal_receipt
    ADD CONSTRAINT signal_receipt_signal_fkey FOREIGN KEY (signal) REFERENCES triggerer.signal(id) ON DELETE CASCADE;
ALTER TABLE ONLY triggerer.watcher_item
    ADD CONSTRAINT watcher_item_watcher_fkey FOREIGN KEY (watcher) REFERENCES triggerer.watcher(id) ON DELETE CASCADE;
