-- Stored callbacks and `on_kill`s. One stays until it has run, or has been given up in `failed_callback`.

create or replace function give_up_callbacks(ids bigint[]) returns void language plpgsql as $$
begin
    with gone as (delete from callback where id = any(ids) returning *)
    insert into failed_callback (id, task, attempts, kind, dag_id, run_id, task_id, error)
    select c.id, c.task, c.attempts, c.kind, r.dag_id, r.run_id, t.name,
        coalesce(c.error, format('no node took it from the queue %L', c.queue))
    from gone c join task t on t.id = c.task join run r on r.id = run_of(c.task);
end $$;

-- Records how attempts went, and claims up to `want` more callbacks, each with the job of its task. The outcomes:
--   done    every function has run
--   error   some failed, and are tried again in `due` seconds; `value` names the others
--   failed  some failed, and are given up
create or replace function settle_and_claim_callbacks(node_id text, node_session bigint, outcomes outcome[], want int)
returns table (id bigint, token bigint, kind text, try_number int, task_state text, detail text, spec bytea, memory text,
    done text, attempts int, failing_seconds float8, about record)
language plpgsql as $$
#variable_conflict use_column
declare me node := enter(node_id, node_session); failed bigint[];
begin
    if outcomes <> '{}' then
        delete from callback c using unnest(outcomes) o where c.id = o.id and c.token = o.token and o.kind = 'done';
        -- An unclaimed callback holds up no upgrade, however long its pause is.
        with noted as (
            update callback c set node = null, token = null, due_at = now() + make_interval(secs => coalesce(o.due, 0)),
                attempts = c.attempts + 1, failing_since = coalesce(c.failing_since, now()), error = o.error, done = o.value
            from unnest(outcomes) o where c.id = o.id and c.token = o.token returning c.id, o.kind
        )
        select array_agg(id) into failed from noted where kind = 'failed';
        if failed is not null then perform give_up_callbacks(failed); end if;
    end if;
    return query with claimed as (
        update callback set node = node_id, token = nextval('claim_token') where id = any(array(
            select c.id from unnest(me.queues) q, lateral (
                select id, due_at from callback where node is null and queue = q and due_at <= now()
                order by due_at, id limit want for update skip locked) c
            order by c.due_at, c.id limit want))
        returning *
    )
    select c.id, c.token, c.kind, c.try_number, c.task_state::text, c.detail, c.spec, c.memory, c.done, c.attempts,
        coalesce(epoch(now()) - epoch(c.failing_since), 0), row(j.*)
    from claimed c join job j on j.id = c.task order by c.id;
end $$;

-- The callbacks that have failed: those that were given up, and those that will be tried again.
create or replace view callback_failure as
select task, dag_id, run_id, task_id, kind, attempts, error, true as given_up, failed_at as since from failed_callback
union all
select c.task, r.dag_id, r.run_id, t.name, c.kind, c.attempts, c.error, false, c.failing_since
from callback c join task t on t.id = c.task join run r on r.id = run_of(c.task) where c.failing_since is not null;
