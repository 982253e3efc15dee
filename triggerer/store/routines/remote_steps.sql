-- Steps that run away from their node. Nothing here changes a task: the node does that, once it has the answer.
--
--   the node offers ─► one runner takes ─► it beats, and reads orders ─► it answers ─► the node deletes the row
--
-- A broker carries only the token, so it may repeat, delay or lose its messages.
--
-- A step that `outlives_node` is left when its node stops or is lost: the row has no node, and the task stays running
-- under the same token, until another node adopts both.

create or replace function leave_remote_steps(node_id text, tokens bigint[]) returns void language plpgsql as $$
begin
    update remote_step set node = null, left_at = now()
    where node = node_id and outlives_node and (tokens is null or token = any(tokens));
end $$;

create or replace function is_left(claim bigint) returns boolean language sql stable
return exists (select from remote_step where token = claim and node is null);

-- `still_held` are tokens that the node has yet to let go of.
create or replace function adopt_remote_steps(node_id text, node_session bigint, still_held bigint[])
returns setof job language plpgsql as $$
declare me node := enter(node_id, node_session); ids bigint[];
begin
    with steps as (
        update remote_step s set node = node_id, left_at = null from task t
        where s.node is null and s.token <> all(still_held) and t.id = s.task and t.token = s.token and t.state = 'running'
            and t.queue = any(me.queues)
        returning s.task
    ), tasks as (
        update task set node = node_id, woken_at = null where id = any(array(select task from steps)) returning id
    )
    select array_agg(id) into ids from tasks;
    return query select * from job where id = any(ids);
end $$;

-- Forgets left steps that are no longer wanted. One that a worker of its queue has let lie needs another executor.
create or replace function sweep_left_steps(me node, steady interval) returns void language plpgsql as $$
declare given_up bigint[];
begin
    with gone as (
        delete from remote_step s
        where s.node is null and coalesce((
            select 'worker' = any(me.roles) and t.queue = any(me.queues) and least(steady, now() - s.left_at) > me.lease * 20
            from task t where t.id = s.task and t.token = s.token and t.state = 'running'), true)
        returning s.task, s.token
    )
    select array_agg(t.id) into given_up from gone join task t on t.id = gone.task and t.token = gone.token and t.state = 'running';
    if given_up is not null then
        perform settle('lost', array_agg(outcome(id, 'lost', 'its worker has gone, and no other has adopted its pod'))), hint('tasks')
        from unnest(given_up) id;
    end if;
end $$;

-- A node's one call: forgets the `ended` steps, offers new ones, passes orders on, and reads how all of its steps stand.
create or replace function tend_remote_steps(
    node_id text, ended bigint[], new_tokens bigint[], new_tasks bigint[], ordered bigint[], new_orders text[],
    outliving boolean
) returns table (
    token bigint, queue text, runner text, lost boolean, answer bytea, executor_config text, is_plain boolean
) language plpgsql as $$
#variable_conflict use_column
declare me node;
begin
    select * into me from node where id = node_id for key share;
    if not found then return; end if;
    delete from remote_step where token = any(ended) and node = node_id;
    insert into remote_step (token, task, node, outlives_node) select *, node_id, outliving from unnest(new_tokens, new_tasks)
    on conflict do nothing;
    update remote_step s set orders = array(select distinct unnest(s.orders || o.orders) except values ('withdraw'), ('leave')),
        runner = coalesce(s.runner, case when o.orders && '{stop,give_back,withdraw}' then '' end)
    from (select token, array_agg(what) as orders from unnest(ordered, new_orders) u(token, what) group by 1) o
    where s.token = o.token and s.node = node_id;
    perform leave_remote_steps(node_id, array_agg(token))
    from unnest(ordered, new_orders) u(token, what) where what = 'leave' having count(*) > 0;
    -- As in the sweep, silence counts only while this node has itself been reaching the store.
    return query select s.token, t.queue::text, s.runner,
        me.heartbeat_at > now() - me.lease / 2 and greatest(s.heartbeat_at, me.steady_since) < now() - me.lease * 3
            and s.heartbeat_at is not null,
        s.answer, case when s.token = any(new_tokens) then g.executor_config end,
        coalesce(t.method, 'execute') = any(g.plain_steps)
    from remote_step s join task t on t.id = s.task join graph_task g on g.graph = t.graph and g.position = position_of(t.id)
    where s.node = node_id;
end $$;
