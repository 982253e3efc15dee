-- Steps that run away from their node. Nothing here changes a task: the node does that, once it has the answer.
--
--   the node offers ─► one runner takes ─► it beats, and reads orders ─► it answers ─► the node deletes the row
--
-- A broker carries only the token, so it may repeat, delay or lose its messages.

-- A node's one call: forgets the `ended` steps, offers new ones, passes orders on, and reads how all of its steps stand.
create or replace function tend_remote_steps(
    node_id text, ended bigint[], new_tokens bigint[], new_tasks bigint[], ordered bigint[], new_orders text[]
) returns table (token bigint, queue text, runner text, lost boolean, answer bytea) language plpgsql as $$
#variable_conflict use_column
declare me node;
begin
    select * into me from node where id = node_id for key share;
    if not found then return; end if;
    delete from remote_step where token = any(ended);
    insert into remote_step (token, task, node) select *, node_id from unnest(new_tokens, new_tasks) on conflict do nothing;
    update remote_step s set orders = array(select distinct unnest(s.orders || o.orders)),
        runner = coalesce(s.runner, case when o.orders && '{stop,give_back}' then '' end)
    from (select token, array_agg(what) as orders from unnest(ordered, new_orders) u(token, what) group by 1) o
    where s.token = o.token;
    -- As in the sweep, silence counts only while this node has itself been reaching the store.
    return query select s.token, t.queue::text, s.runner,
        me.heartbeat_at > now() - me.lease / 2 and greatest(s.heartbeat_at, me.steady_since) < now() - me.lease * 3
            and s.heartbeat_at is not null,
        s.answer
    from remote_step s join task t on t.id = s.task where s.node = node_id;
end $$;
