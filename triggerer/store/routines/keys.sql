create or replace function activate_key(key_id text) returns void language plpgsql as $$
begin
    perform lock_state();
    update secret_key set active = false where id <> key_id;
    insert into secret_key values (key_id, true) on conflict (id) do update set active = true;
end $$;

-- Replaces encrypted arguments, unless the row has since been replaced by another deferral's.
create or replace function reseal(places text[], ids bigint[], olds bytea[], specs bytea[], abouts bytea[])
returns void language plpgsql as $$
begin
    perform lock_state();
    update trigger w set spec = n.spec, about = n.about
    from unnest(places, ids, olds, specs, abouts) n(place, id, old, spec, about)
    where n.place = 'trigger' and w.id = n.id and w.spec = n.old;
    update callback c set spec = n.spec from unnest(places, ids, specs) n(place, id, spec)
    where n.place = 'callback' and c.id = n.id;
end $$;
