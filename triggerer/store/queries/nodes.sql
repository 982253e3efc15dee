-- What a node runs. Those that begin with its id and session are fenced: see `enter`.

-- name: rejoin
select triggerer.rejoin($1);

-- name: reconcile
select triggerer.reconcile($1, $2, $3);

-- name: heartbeat
select * from triggerer.heartbeat($1, $2, $3, $4, $5, $6);

-- name: write_and_claim
select * from triggerer.write_and_claim($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: write_claim_and_adopt
select array(select j from triggerer.write_and_claim($1, $2, $3, $4, $5, $6, $7, $8, $9) j),
    array(select w from triggerer.adopt($1, $2, $10, $11) w);

-- name: adopt
select * from triggerer.adopt($1, $2, $3, $4);

-- name: hand_over
select triggerer.hand_over($1, $2);

-- name: take_notices
select kind, token from triggerer.take_notices($1, $2);

-- name: sweep
select * from triggerer.sweep($1, $2);

-- name: settle_and_claim_callbacks
select * from triggerer.settle_and_claim_callbacks($1, $2, $3, $4);

-- name: store_events
select triggerer.store_events($1, $2, $3, $4, $5, $6, $7);

-- name: retire_node
select triggerer.retire_node($1);

-- name: read_waits
select w.id, w.token, w.classpath, w.spec, true as moved, w.watcher,
    coalesce((select memory from triggerer.task where id = w.id), (select memory from triggerer.watcher where id = w.watcher)),
    (select report from triggerer.check_log where task = w.id), w.driver = 'triggerer', w.problem is not null
from triggerer.trigger w where id = any($1::bigint[]);

-- name: name_wait
select coalesce((select r.dag_id || '.' || t.name || ' of run ' || r.run_id
                 from triggerer.task t join triggerer.run r on r.id = triggerer.run_of(t.id) where t.id = $1::bigint),
                (select 'watcher ' || asset || '.' || name from triggerer.watcher where wait = $1));

-- name: stored_events
-- Asked apart from `write_and_claim`, whose reply may have been lost.
select event_token from triggerer.task where id = any($1::bigint[]) and event_token is not null;

-- name: append_logs
select triggerer.append_logs($1);

-- name: write_check_logs
insert into triggerer.check_log (task, report)
select id, report from unnest($1::bigint[], $2::text[]) n(id, report) order by id
on conflict (task) do update set report = excluded.report, written_at = now();

-- name: register_key
-- The first node to start decides the key.
with first as (
    insert into triggerer.secret_key select $1, true where not exists (select from triggerer.secret_key)
    on conflict do nothing returning *
)
select * from first union all select * from triggerer.secret_key;

-- name: report_backlog
update triggerer.node set check_delay = $2, check_advice = $3 where id = $1;
