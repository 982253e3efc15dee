-- Makes runs, and starts those that their DAG has room for.

-- How many more runs a DAG may have running. Without a limit of its own, runs started by hand do not count.
create or replace function room_for_runs(d dag) returns int language plpgsql stable as $$
begin
    return case when d.paused then 0 else coalesce(d.max_active_runs, 16) - (
        select count(*) from run r
        where r.dag_id = d.dag_id and r.state = 'running' and r.private_file is null
            and r.by_hand <= (d.max_active_runs is not null)) end;
end $$;

-- Starts queued runs: the schedule's latest first, then the oldest.
create or replace function admit_runs(dag_name text) returns void language plpgsql as $$
declare d dag; room int; admitted bigint[]; ids bigint[]; more boolean;
begin
    select * into d from dag where dag_id = dag_name;
    if d.paused is not false then return; end if;
    room := least(greatest(room_for_runs(d), 0), chunk() + 1);
    with queue as not materialized (
        select id, by_hand, logical_date from run where dag_id = dag_name and state = 'queued'
    ), heads as (
        -- Each part is the head of an index, so a long queue costs no more than a short one.
        (select * from queue where not by_hand and logical_date = d.last_fired)
        union (select * from queue where not by_hand order by logical_date, id limit room)
        union (select * from queue where by_hand and d.max_active_runs is not null order by logical_date, id limit room)
    ), due as (
        (select id, row_number() over () as place from queue where by_hand and d.max_active_runs is null limit chunk() + 1)
        union all
        (select id, row_number() over (order by by_hand or logical_date is distinct from d.last_fired, logical_date, id)
         from heads order by 2 limit room)
    ), sized as (
        select due.id, g.size, sum(g.size) over (order by place, due.id) - g.size < chunk() as fits
        from due join run r using (id) join graph g on g.id = r.graph
    ), started as (
        update run set state = 'running', started_at = now(), first_started = coalesce(first_started, started_at)
        where id = any(array(select id from sized where fits))
    )
    select array(select id from sized where fits), exists (select from sized where not fits),
        array(select generate_series(first_task(id), first_task(id) + size - 1) from sized where fits)
    into admitted, more, ids;
    if more then perform postpone('admit', admitted, ids[:1]); end if;
    if cardinality(ids) > 4 * chunk() then
        perform postpone('count', admitted, ids);
    elsif ids <> '{}' then
        perform finish(judge(ids)), hint('tasks');
    end if;
end $$;

-- Inserts the runs whose ids are new, and returns those ids. With `own_file`, they are private to one process.
-- One run gets all `event_ids`, and several get one each. Nobody sees their tasks before the commit, so it needs
-- no state lock.
create or replace function insert_runs(
    dag_name text, run_ids text[], confs text[], logical_dates timestamptz[], interval_starts timestamptz[],
    manual boolean, own_graph int default null, own_file text default null, event_ids bigint[] default null
) returns text[] language plpgsql as $$
declare d dag; at_once boolean; made text[];
begin
    perform lock_dag(dag_name), hold_generation();
    select * into d from dag where dag_id = dag_name;
    at_once := own_file is not null or manual and not d.paused and d.max_active_runs is null;
    with runs as (
        insert into run (dag_id, run_id, conf, logical_date, interval_start, graph, unfinished, state, started_at, by_hand,
                         private_file, events)
        select dag_name, n.run_id, n.conf, coalesce(n.logical_date, now()), coalesce(n.interval_start, n.logical_date, now()),
            g.id, g.size, case when at_once then 'running' else 'queued' end::run_state, case when at_once then now() end,
            manual, own_file, case cardinality(run_ids) when 1 then event_ids else event_ids[n.place:n.place] end
        from graph g, unnest(run_ids, confs, logical_dates, interval_starts)
            with ordinality n(run_id, conf, logical_date, interval_start, place)
        where g.id = coalesce(own_graph, d.graph)
        on conflict (dag_id, run_id) do nothing
        returning id, run_id
    ), shape as materialized (
        select g.*, state, stamp(null, state) as trail, downstream = '{}' as is_leaf, callbacks <> '{}' or outlets <> '{}' as has_effects
        from graph_task g, cast(
            case when at_once and rule_verdict(trigger_rule, upstreams, 0, 0, 0) = 'ready' then 'queued' else 'pending' end
            as task_state) state
        where graph = coalesce(own_graph, d.graph)
    ), tasks as (
        insert into task (id, graph, name, state, trail, priority, pool, pool_slots, queue, generation, timeout,
            execution_timeout, has_inputs, is_leaf, has_effects)
        select first_task(r.id) + s.position, s.graph, s.name, s.state, s.trail, s.priority, s.pool,
            s.pool_slots, case when own_file is null then s.queue else 'run:' || r.id end, (select number from generation),
            s.timeout, s.execution_timeout, s.inputs is not null, s.is_leaf, s.has_effects
        from runs r, shape s
    )
    select coalesce(array_agg(run_id), '{}') into made from runs;
    if at_once then perform hint('tasks'); end if;
    return made;
end $$;

create or replace function make_runs(
    dag_name text, run_ids text[], confs text[], logical_dates timestamptz[], interval_starts timestamptz[], manual boolean
) returns text[] language plpgsql as $$
declare made text[] := insert_runs(dag_name, run_ids, confs, logical_dates, interval_starts, manual);
begin
    if exists (select from run where dag_id = dag_name and state = 'queued') then
        perform lock_state(), admit_runs(dag_name);
    end if;
    return made;
end $$;

create or replace function after_runs_end(ids bigint[], dag_ids text[]) returns void language plpgsql as $$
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
