-- Signals: how one is stored, and which wait gets which.

create or replace function signal_lifetime() returns interval language sql immutable return interval '7 days';

-- Returns false, and changes nothing, when the name has had a signal with this key.
create or replace function send_signal(signal_name text, signal_key text, body text) returns boolean language plpgsql as $$
begin
    -- Signals commit in the order of their ids, so one number says which a reader has seen.
    perform pg_advisory_xact_lock(8793, 4);
    insert into signal (name, key, payload) values (signal_name, signal_key, body) on conflict do nothing;
    if not found then return false; end if;
    perform wake_by_signal(signal_name), hint('topic:signal:' || signal_name);
    return true;
end $$;

-- Ends the deferred waits that only wait for this signal in its own commit, which saves the way through a triggerer.
create or replace function wake_by_signal(signal_name text) returns void language plpgsql as $$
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
        where id = any(array(select id from trigger where signal = hashed limit 2 * chunk())));  -- Their triggerers see to any more.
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

-- Signals, each with the waiting tasks that get it. A signal reaches every task that was waiting when it was sent. It is
-- also kept for later waits, but goes to only one run of each DAG that way: yesterday's must not release today's run.
-- One wait always gets the same signal, and the task's next wait the next. When `execute` begins again, so do they.
create or replace function take_signals(takers taker[])
returns table (name text, payload text, tasks bigint[]) language plpgsql as $$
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
