-- Events from outside: watchers' events, the messages that watchers of one source pass to each other, and signals.

-- Stores watchers' events, in order, and drops those with a key seen before. Returns the claims that were still held.
create or replace function store_events(
    node_id text, node_session bigint, ids bigint[], tokens bigint[], places bigint[], keys text[], payloads text[]
) returns bigint[] language plpgsql as $$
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

-- Keeps messages for every watcher of their source but those `served`. After this they may be deleted at the source.
create or replace function leave_parcels(source_id text, served int[], keys text[], bodies text[])
returns void language plpgsql as $$
begin
    if not exists (select from watcher where source = source_id and id <> all(served)) then return; end if;
    perform pg_advisory_xact_lock(8794, hashtext(source_id));
    insert into parcel (watcher, key, source, body)
    select w.id, m.key, source_id, m.body from unnest(keys, bodies) with ordinality m(key, body, arrival), watcher w
    where w.source = source_id and w.id <> all(served) order by m.arrival
    on conflict (watcher, key) do update set source = excluded.source, body = excluded.body;
    perform hint('topic:parcel:' || source_id);
end $$;

-- The oldest messages that wait for some of these watchers.
create or replace function read_parcels(source_id text, watchers int[])
returns table (body text, addressees int[]) language plpgsql stable as $$
#variable_conflict use_column
begin
    return query select (select body from parcel where watcher = m.addressees[1] and key = m.key), m.addressees from (
        select p.key, min(p.id) as id, array_agg(w) as addressees from unnest(watchers) w, lateral (
            select id, key from parcel where watcher = w and source = source_id order by id limit 50) p
        group by p.key order by 2 limit 50) m
    order by m.id;
end $$;

create or replace function drop_parcels(source_id text, watchers int[], keys text[]) returns void language plpgsql as $$
begin
    perform pg_advisory_xact_lock(8794, hashtext(source_id));
    delete from parcel p using unnest(watchers, keys) d(watcher, key) where p.watcher = d.watcher and p.key = d.key;
end $$;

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
    ids bigint[];
    batch record;
begin
    if not exists (select from trigger where signal = hashed) then return; end if;
    perform lock_state(), hint('tasks');
    ids := array(select id from trigger where signal = hashed limit 2000);  -- Their triggerers see to any more.
    for batch in
        with gone as (
            delete from trigger w
            using take_signals(ids, array_fill(signal_name, array[cardinality(ids)])) s, unnest(s.takers) taker
            where w.id = taker returning w.id, w.node, w.token, w.finishes, s.payload
        ), told as (insert into notice select node, 'revoke', token from gone where node is not null)
        select kind, array_agg(row(id, null, kind, payload, null, null, null, null)::outcome) as outcomes
        from gone, lateral (select case when finishes then 'success' else 'event' end as kind) k group by kind
    loop
        perform settle(batch.kind, batch.outcomes);
    end loop;
    perform set_config('synchronous_commit', durability, true);  -- `take_signals` turned it off.
end $$;

-- Signals, each with the waiting tasks that get it. A signal reaches every task that was waiting when it was sent. It is
-- also kept for later waits, but goes to only one run of each DAG that way: yesterday's must not release today's run.
-- A task that asks again, after a crash or in a retry, gets the same signal, and one that defers again gets the next.
create or replace function take_signals(tasks bigint[], names text[])
returns table (name text, payload text, takers bigint[]) language plpgsql as $$
#variable_conflict use_column
declare w record; taken bigint; signal_ids bigint[]; task_ids bigint[];
begin
    for w in
        select t.id, t.first_started, t.try_started, n.name,
            -- A trial with `triggerer run` must not use up the signal that the service's run needs.
            case when r.private_file is null then '' else 'run:' end || r.dag_id as dag_id,
            coalesce((select created_at from trigger where id = t.id), t.try_started) as began
        from unnest(tasks, names) n(id, name) join task t using (id) join run r on r.id = run_of(t.id)
        -- Not for a task that has resumed: that question is a late one, from the wait that has just ended.
        where (t.state = 'deferred' or t.state = 'running' and t.method is null)
            and exists (select from signal s where s.name = n.name) order by t.id
    loop
        perform pg_advisory_xact_lock(8793, 3);
        select x.signal into taken from signal_receipt x
        where x.task = w.id and (x.taken_at < w.try_started or x.taken_at >= w.began)
            and (select name from signal where id = x.signal) = w.name
        order by x.taken_at >= w.began desc, x.signal limit 1;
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
        insert into signal_receipt (signal, task, dag_id, taken_at) values (taken, w.id, w.dag_id, greatest(now(), w.began))
        on conflict (signal, dag_id, task) do update set taken_at = excluded.taken_at;
        signal_ids := signal_ids || taken;
        task_ids := task_ids || w.id;
    end loop;
    -- The commit of the event that follows makes the receipts durable too.
    perform set_config('synchronous_commit', 'off', true);
    return query select s.name::text, s.payload, given.takers
    from (select id, array_agg(task) as takers from unnest(signal_ids, task_ids) g(id, task) group by id) given
    join signal s using (id);
end $$;
