-- What people look through. These are functions so that their plans are pinned: each reads the narrowest index that
-- its filter allows, stops at the end of a page, and never walks through history to find live work.

-- When every node has died, none is left to take their waits from them. So having a node is not being run.
create or replace function live_node_ids() returns text[] language plpgsql stable as $$
begin
    return array(select id from node where heartbeat_at > now() - lease);
end $$;

-- Whether a wait is due to be on a node's loop, and is not.
create or replace function is_unowned(w triggerer.trigger, live text[]) returns boolean language sql stable
return case when w.node is not null then w.node <> all(live)
            else w.driver <> 'step' and (w.start_at <= now() or w.missing_since is not null) end;

-- A sensor or deferred task that is waiting, in any of the three modes.
create or replace view wait as
select w.id, t.name, t.error, t.pool, t.queue,
    case t.state when 'deferred' then 'deferred' when 'running' then 'poke' else 'reschedule' end as mode,
    w.classpath as trigger, w.about,
    case when t.state = 'running' then t.node when w.node = any(live.ids) then w.node end as node,
    coalesce(t.first_started, t.since) as since, w.deadline, coalesce(t.due_at, w.start_at) as due_at,
    case when is_unowned(w, live.ids) then 'unowned' when c.faulted then 'faulted' else 'waiting' end as condition,
    c.report, c.written_at, l.late_at, l.since as late_since
from trigger w
-- Each has its task. The planner drops an outer join when nothing of it is asked for.
left join task t on t.id = w.id
cross join (select (select live_node_ids()) as ids) live
left join lateness l on l.task = w.id
-- What an earlier wait reported is not about this one.
left join check_log c on c.task = w.id and c.written_at >= w.created_at
where w.watcher is null;

-- All that is counted of the waits. Those that run, which are nearly all, are counted from their index alone.
-- A wait in poke mode has no state here: its task counts.
create or replace view wait_census as
select case driver when 'triggerer' then 'deferred' when 'worker' then 'up_for_reschedule' end::task_state as state,
    classpath as trigger, pool, sum(count)::bigint as count, sum(unowned)::bigint as unowned, min(oldest) as oldest
from (
    select driver, classpath, pool, count(*), min(created_at) as oldest,
        case when node <> all((select live_node_ids())::text[]) and node is not null then count(*) else 0 end as unowned
    from trigger where node is not null or driver = 'step' group by node, driver, classpath, pool
    union all
    select driver, classpath, pool, count(*), min(created_at), count(*) filter (where is_unowned(w, '{}'))
    from trigger w where node is null and driver <> 'step' group by driver, classpath, pool
) counted
where pool is not null group by driver, classpath, pool;  -- A watcher has no pool.

-- A null filter matches all.
create or replace function waits_that_fit(task_name text, kind text, node_id text, how text, only_late boolean)
returns setof bigint language sql stable begin atomic
    select w.id from wait w
    where (kind is null or w.trigger = kind) and (node_id is null or w.node = node_id) and (how is null or w.condition = how)
        and (task_name is null or w.name = task_name) and (not only_late or w.late_since is not null);
end;

-- Whether a key is in a sorted array. Null stands for all keys.
create or replace function is_among(key bigint, keys bigint[]) returns boolean language sql immutable
return keys is null or keys[width_bucket(key, keys)] = key;

-- The ids of the next waits that match, oldest run first. A null filter matches all.
create or replace function find_waits(
    after bigint, most int, dag_name text, run_name text, task_name text, kind text, node_id text, how text, only_late boolean
) returns bigint[] language plpgsql stable as $$
declare ids bigint[] := '{}'; batch bigint[]; runs bigint[]; named int[];
    broad boolean := not only_late and coalesce(kind, node_id, nullif(how, 'waiting')) is null;
    place int := 1; step int := most; live text[] := live_node_ids();
begin
    if coalesce(dag_name, run_name, task_name) is not null then
        if task_name is not null then named := array(select graph from graph_task where name = task_name); end if;
        runs := array(
            select id from (
                select id, graph, dag_id, run_id from run where dag_name is null and state in ('queued', 'running')
                union all
                select id, graph, dag_id, run_id from run where dag_id = dag_name and state in ('queued', 'running')
                offset 0) r
            where id >= run_of(after) and (run_name is null or run_id = run_name) and (named is null or graph = any(named))
            order by id);
    end if;
    -- Candidates come in growing batches, from the filter that is likely to leave fewest; the view then decides.
    loop
        if runs is not null and broad then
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
                    (select id from trigger w
                     where how is distinct from 'faulted' and not only_late and id > after and (kind is null or classpath = kind)
                        and (node_id is null or node = node_id or driver = 'step')
                        and (how is distinct from 'unowned' or is_unowned(w, live))
                        and is_among(run_of(id), runs)
                     order by id limit step)
                    union
                    (select task from lateness where only_late and since is not null and task > after
                        and is_among(run_of(task), runs)
                     order by task limit step)
                    union
                    (select task from check_log where how = 'faulted' and not only_late and faulted and task > after
                        and is_among(run_of(task), runs)
                     order by task limit step)) found_ones
                order by id limit step);
            exit when batch = '{}';
        end if;
        ids := ids || array(
            select id from waits_that_fit(task_name, kind, node_id, how, only_late) id where id = any(batch) order by id);
        exit when cardinality(ids) >= most;
        after := coalesce(batch[cardinality(batch)], after);
        step := least(step * 2, 4000);
    end loop;
    return ids[:most];
end $$;

-- Those of some waits that match, in order.
create or replace function fitting_waits(
    ids bigint[], dag_name text, run_name text, task_name text, kind text, node_id text, how text, only_late boolean
) returns bigint[] language plpgsql stable as $$
begin
    return array(
        select w from waits_that_fit(task_name, kind, node_id, how, only_late) w
        where w = any(ids) and (
            select (dag_name is null or dag_id = dag_name) and (run_name is null or run_id = run_name) from run where id = run_of(w))
        order by w);
end $$;

-- The id of the wait that is `step` after this one, or null.
create or replace function later_wait(after bigint, step int) returns bigint language plpgsql stable as $$
begin
    return (select id from trigger where id > after order by id offset step - 1 limit 1);
end $$;

-- The next runs, newest first: by logical date within a DAG, and else in the order in which they were made.
create or replace function find_runs(dag_name text, wanted run_state, before_date timestamptz, before_id bigint, most int)
returns setof run language plpgsql stable as $$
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
    elsif wanted > 'success' then
        -- Given `state = wanted`, the planner could also take an index that holds every run.
        return query
        (select * from run where dag_name is null and state in ('failed', 'cancelled') and state between wanted and wanted
            and (state, id) < (wanted, before_id)
         order by state desc, id desc limit most)
        union all
        (select * from run where dag_id = dag_name and state in ('failed', 'cancelled') and state between wanted and wanted
            and (state, logical_date, id) < (wanted, before_date, before_id)
         order by state desc, logical_date desc, id desc limit most);
        return;
    end if;
    return query
    select r.* from (
        select id, case when dag_name is not null then logical_date else before_date end as date from (
            select id, dag_id, state, logical_date from run where state in ('queued', 'running') offset 0) candidates
        where state = wanted and (dag_name is null and id < before_id
                                  or dag_id = dag_name and (logical_date, id) < (before_date, before_id))
        order by 2 desc, 1 desc limit most) page
    join run r using (id) order by page.date desc, page.id desc;
end $$;

-- The next runs of some DAGs, each within its own range of logical dates, newest first.
create or replace function find_dated_runs(
    dag_names text[], firsts timestamptz[], lasts timestamptz[], wanted run_state, before_date timestamptz, before_id bigint,
    most int
) returns setof run language plpgsql stable as $$
begin
    return query
    select r.* from unnest(dag_names, firsts, lasts) d(name, first, last), lateral (
        select * from run where dag_id = d.name and logical_date between d.first and least(d.last, before_date)
            and (logical_date, id) < (before_date, before_id) and (wanted is null or state = wanted)
        order by logical_date desc, id desc limit most) r
    order by r.logical_date desc, r.id desc limit most;
end $$;

create or replace function waits_among(ids bigint[]) returns setof wait language plpgsql stable as $$
begin
    return query select * from wait where id = any(ids);
end $$;
