-- Events from outside: watchers' events, and the messages that watchers of one source pass to each other.

-- Stores watchers' events, in order, and drops those with a key seen before. Returns the claims that were still held.
create or replace function store_events(
    node_id text, node_session bigint, ids bigint[], tokens bigint[], places bigint[], keys text[], payloads text[]
) returns bigint[] language plpgsql as $$
declare held bigint[]; watchers int[];
begin
    perform enter(node_id, node_session);
    select coalesce(array_agg(token), '{}'), array_agg(watcher) into held, watchers
    from trigger where id = any(ids) and token = any(tokens);
    with arrived as materialized (
        select distinct on (e.id, fingerprint) e.*, w.id as watcher, w.asset from (
            select *, encode(substr(sha256(convert_to(coalesce('k' || key, token || ':' || place), 'UTF8')), 1, 16), 'hex')::uuid
                as fingerprint
            from unnest(ids, tokens, places, keys, payloads) with ordinality e(id, token, place, key, payload, arrival)
            where token = any(held)) e
        join watcher w on w.wait = e.id order by e.id, fingerprint, arrival
    ), repeated as (
        -- A key that keeps coming is kept, at one write a minute.
        update asset_event old set seen_at = now() from arrived e
        where old.watcher = e.watcher and old.fingerprint = e.fingerprint and old.seen_at < now() - interval '1 minute'
    )
    insert into asset_event (watcher, asset, fingerprint, key, payload)
    select watcher, asset, fingerprint, key, payload from arrived order by arrival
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
