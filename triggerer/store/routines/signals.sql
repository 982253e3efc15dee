-- Signals: how one is stored, who waits for it, and which wait gets which.

create or replace function signal_lifetime() returns interval language sql immutable return interval '7 days';

-- Whether the wait that asked for a name still goes on, and has been given no signal of that name.
create or replace function is_awaited(a awaited_signal) returns boolean language plpgsql stable as $$
begin
    return coalesce(a.since >= (select created_at from trigger where id = a.task), false)
        and not exists (
            select from signal_receipt x join task t on t.id = x.task
            where x.task = a.task and x.wait = a.wait and (
                select name = a.name and sent_at > coalesce(t.cleared_at, '-infinity') from signal where id = x.signal));
end $$;

-- Notes, once for each wait, the name that it asks for, so that a sender can be told who is waiting.
create or replace function await_signals(takers taker[]) returns void language plpgsql as $$
begin
    insert into awaited_signal (name, task, wait)
    select distinct on (n.name, n.id) n.name, n.id, n.wait from unnest(takers) n join trigger w using (id)
    where not exists (
        select from awaited_signal a where a.name = n.name and a.task = n.id and a.since >= w.created_at)
        and (select holds_claim(t, n.token) from task t where t.id = n.id)
    order by n.name, n.id
    on conflict (name, task) do update set wait = excluded.wait, since = now();
    perform set_config('synchronous_commit', 'off', true);  -- The next check would note it again.
end $$;

-- The ids that a run's tasks have. With no run: all ids.
create or replace function addressed_ids(dag_name text, run_name text, out low bigint, out high bigint)
language plpgsql stable as $$
begin
    select first_task(id), last_task(id) into low, high from run where dag_id = dag_name and run_id = run_name;
    if run_name = '' then low := 0; high := 1::bigint << 62; end if;
end $$;

create or replace function is_of_dag(task bigint, dag_name text) returns boolean language plpgsql stable as $$
begin
    if dag_name = '' then return true; end if;
    return coalesce((select dag_id from run where id = run_of(task)) = dag_name, false);
end $$;

-- Gives how many waits the signal woke. It changes nothing if its name and address have had a signal with this key.
create or replace function send_signal(
    signal_name text, signal_key text, body text, dag_name text, run_name text, out created boolean, out woke int
) language plpgsql as $$
declare
    hashed bytea := sha256(convert_to(signal_name, 'UTF8'));
    ids record := addressed_ids(dag_name, run_name);
    only_this bigint[];
begin
    -- Signals commit in the order of their ids, so one number says which a reader has seen.
    perform pg_advisory_xact_lock(8793, 4);
    select s.woke into woke from signal s
    where name = signal_name and key = signal_key and dag_id = dag_name and run_id = run_name;
    created := not found;
    if not created then return; end if;
    if run_name = '' then
        only_this := array(select id from trigger where signal = hashed and is_of_dag(id, dag_name));
    else
        only_this := array(select id from (select id, signal from trigger where id between ids.low and ids.high offset 0) w
                           where signal = hashed);
    end if;
    select count(*) into woke from (
        select unnest(only_this)
        union select task from awaited_signal a
        where name = signal_name and task between ids.low and ids.high
            and case when (select signal from trigger where id = a.task) = hashed then false
                else is_of_dag(task, dag_name) and is_awaited(a) end) waits;
    insert into signal (name, key, payload, dag_id, run_id, early, woke)
    values (signal_name, signal_key, body, dag_name, run_name, run_name <> '', woke);
    perform wake_by_signal(signal_name, only_this[:2 * chunk()]) where only_this <> '{}';  -- Their nodes see to any more.
    perform hint('topic:' || topic) from signal_topic(signal_name, dag_name, run_name) topic where topic is not null;
end $$;

-- What announces a signal. One for a run stirs only that run's waits, since thousands of runs may share a name.
create or replace function signal_topic(signal_name text, dag_name text, run_name text) returns text language plpgsql stable as $$
begin
    if run_name = '' then return 'signal:' || signal_name; end if;
    return (select 'run-signal:' || id from run where dag_id = dag_name and run_id = run_name);
end $$;

-- Ends deferred waits that only wait for this signal in its own commit, which saves the way through a triggerer.
create or replace function wake_by_signal(signal_name text, ids bigint[]) returns void language plpgsql as $$
declare
    durability text := current_setting('synchronous_commit');
    takers taker[];
    batch record;
begin
    perform lock_state(), hint('tasks');
    takers := array(
        select row(t.id, t.token, t.waits, false, signal_name, null)::taker from task t
        where id = any(ids) and (select signal from trigger where id = t.id) = sha256(convert_to(signal_name, 'UTF8')));
    for batch in
        with gone as (
            delete from trigger w
            using take_signals(takers) s, unnest(s.tasks) task
            where w.id = task returning w.id, w.node, w.token, w.finishes, s.payload
        ), told as (insert into notice select node, 'revoke', token from gone where node is not null)
        select kind, array_agg(row(id, null, kind, payload, null, null, null, null, null, null)::outcome) as outcomes
        from gone, lateral (select case when finishes then 'success' else 'event' end as kind) k group by kind
    loop
        perform settle(batch.kind, batch.outcomes);
    end loop;
    perform set_config('synchronous_commit', durability, true);  -- `take_signals` turned it off.
end $$;

-- Names that are waited for: all of them, unless there are hundreds. Then those that begin most like this one, and those
-- that end most like it, since a typo spares one end.
create or replace function names_awaited_near(signal_name text, dag_name text, run_name text)
returns setof text language plpgsql stable as $$
declare ids record := addressed_ids(dag_name, run_name); near text[] := array_fill(signal_name, '{4}');
begin
    for step in 1..100 loop
        with awaited as not materialized (
            select name from awaited_signal a
            where task between ids.low and ids.high and is_of_dag(task, dag_name) and is_awaited(a)
        )
        select array[
            (select name from awaited where name > near[1] order by name limit 1),
            (select name from awaited where name < near[2] order by name desc limit 1),
            (select name from awaited where reverse(name) > reverse(near[3]) order by reverse(name) limit 1),
            (select name from awaited where reverse(name) < reverse(near[4]) order by reverse(name) desc limit 1)]
        into near;
        return query select name from unnest(near) name where name is not null;
        exit when not found;
    end loop;
end $$;

-- Signals, each with the waiting tasks that get it.
--   A task gets only signals that are for its DAG and run, or for any, and that were sent after it was last cleared.
--   One that was sent before the run existed needs the signal or the taker to be `early`: else it was another run's.
--   One that was sent before the task started goes to only one run of each DAG.
--   One wait always gets the same signal, and the task's next wait the next. When `execute` begins again, so do they.
create or replace function take_signals(takers taker[])
returns table (name text, payload text, tasks bigint[]) language plpgsql as $$
#variable_conflict use_column
declare w record; taken bigint; latest bigint; came_in_time boolean; signal_ids bigint[]; task_ids bigint[];
begin
    takers := array(select n from unnest(takers) n where exists (select from signal s where s.name = n.name));
    if cardinality(takers) = 0 then return; end if;
    perform pg_advisory_xact_lock(8793, 3);
    for w in
        select n.*, t.first_started, t.start_try, coalesce(t.cleared_at, '-infinity') as cleared_at,
            r.dag_id, r.run_id, r.created_at,
            -- A trial with `triggerer run` must not use up the signal that the service's run needs.
            case when r.private_file is null then '' else 'run:' end || r.dag_id as receiver
        from unnest(takers) n join task t using (id) join run r on r.id = run_of(t.id)
        where holds_claim(t, n.token) order by t.id
    loop
        select x.signal into taken from signal_receipt x
        where x.task = w.id and (x.start_try < w.start_try or x.wait = w.wait)
            and (select name = w.name and sent_at > w.cleared_at from signal where id = x.signal)
        order by x.start_try < w.start_try, x.signal limit 1;
        if not found then
            latest := coalesce((
                select signal from (select signal from signal_receipt where task = w.id order by 1 desc offset 0) x
                where (select name from signal where id = x.signal) = w.name limit 1), 0);
            select s.id, s.early or s.sent_at >= w.created_at into taken, came_in_time
            from unnest(array['', w.run_id]) address, lateral (
                select id, early, sent_at from signal s
                where s.name = w.name and s.run_id = address and s.id > latest and s.dag_id in ('', w.dag_id)
                    and s.sent_at > w.cleared_at
                    and (s.sent_at >= w.created_at or (s.early or w.early is not false) and s.sent_at > now() - signal_lifetime())
                    and (s.sent_at >= w.first_started or not exists (
                        select from signal_receipt x
                        where x.signal = s.id and x.dag_id = w.receiver and run_of(x.task) <> run_of(w.id)))
                order by s.id limit 1) s
            order by s.id limit 1;
            -- Only the wait's trigger knows whether it is `early`. If that decides, it is left to the trigger.
            continue when not found or not came_in_time and w.early is null;
        end if;
        insert into signal_receipt (signal, task, dag_id, start_try, wait)
        values (taken, w.id, w.receiver, case when w.tentative then 0 else w.start_try end, w.wait)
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

-- A trigger's check.
create or replace function check_signals(takers taker[])
returns table (name text, payload text, tasks bigint[]) language plpgsql as $$
begin
    return query select * from take_signals(takers);
    perform await_signals(takers);
end $$;
