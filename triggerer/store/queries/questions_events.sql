-- What the triggers for signals, queues and changes ask.

-- name: take_signals
select * from triggerer.take_signals(array(
    select n::triggerer.taker from unnest($1::bigint[], $2::bigint[], $3::int[], $4::boolean[], $5::text[]) n));

-- name: signalled_since
-- The latest signal's id, and the names that have had one since $1, or lately if that is null.
select latest, array(select distinct name from triggerer.signal where id > coalesce($1, latest - 10000))
from (select coalesce(max(id), 0) as latest from triggerer.signal) newest;

-- name: signals_after
select id, key, payload from triggerer.signal
where name = $1 and id > $2 and ($2 > 0 or sent_at > now() - triggerer.signal_lifetime()) order by id limit 20;

-- name: leave_parcels
select triggerer.leave_parcels($1, $2, $3, $4);

-- name: read_parcels
select * from triggerer.read_parcels($1, $2);

-- name: drop_parcels
select triggerer.drop_parcels($1, $2, $3);

-- name: states_of_source
select memory from triggerer.watcher where source = $1;

-- name: known_items
select array(select fingerprint from triggerer.watcher_item where watcher = $1);

-- name: add_items
insert into triggerer.watcher_item select $1, unnest($2::bigint[]) on conflict do nothing;

-- name: forget_items
delete from triggerer.watcher_item where watcher = $1 and fingerprint = any($2);
