"""A database in which a wrong plan reads thousands of rows, where the right one reads a few."""

MANY = 3000
DATE, EARLY_DATE, NO_DATE = "2026-06-01T00:00:00+00:00", "2020-01-02T00:00:00+00:00", "2030-01-01T00:00:00+00:00"
#: The ids of runs. Those of "quiet" are the oldest, and most of those of "busy" share one logical date.
QUIET, ENDED, WIDE = 1, 100, 11 + 4 * MANY
DEFERRED, QUEUED, RUNNING = 11 + 2 * MANY, 11 + 3 * MANY, 4 * MANY

SHAPES = f"""
insert into graph (digest, size, callbacks) values ('pair', 2, '{{}}'), ('wide', {MANY}, '{{}}');
insert into graph_task (graph, position, name, operator, upstreams, downstream, inputs, trigger_rule, pool, pool_slots,
    priority, queue, retries, retry_delay, retry_factor, max_retry_delay, repeatable_start, repeatable_resume, callbacks,
    outlets)
select id, n, 'task_' || n, 'Task', (n = 1)::int, case n when 0 then '{{1}}'::int[] else '{{}}' end,
    case n when 1 then '{{0}}'::int[] end, 'all_success', 'default_pool', 1, 0, 'default', 0, 0, 1, 0, false, false, '{{}}', '{{}}'
from graph, generate_series(0, 1) n;
insert into dag (dag_id, file, graph, tags, timezone) values ('quiet', 'f.py', 1, '{{}}', 'UTC'), ('busy', 'f.py', 1, '{{}}', 'UTC');
insert into node (id, session, host, pid, version, roles, queues, slots, capacity, key_ids, lease)
values ('node', 1, 'h', 1, '1', '{{worker,triggerer}}', '{{default}}', 32, 100000, '{{}}', '1 hour');
insert into watcher (asset, name, digest, wait) values ('asset', 'first', 'd', -1), ('asset', 'second', 'd', -2);
insert into watched_dag values ('busy');
"""  # noqa: E501
ROWS = f"""
insert into graph_task select (jsonb_populate_record(g, jsonb_build_object('position', n, 'name', 'task_' || n))).*
from graph_task g, generate_series(2, {MANY} - 1) n where graph = 2 and position = 1;
update graph_task set inputs = null where graph = 2 and position > 1;

insert into run (dag_id, run_id, logical_date, interval_start, ended_at, graph, unfinished, state, by_hand, conf)
select case when n <= 10 then 'quiet' else 'busy' end, 'run_' || n,
    case when n <= 50 then '2020-01-01Z'::timestamptz + (n % 25) * interval '1 day' else '{DATE}' end, now(),
    case when n < {DEFERRED} then now() end, 1 + (n = {WIDE})::int, case when n < {DEFERRED} then 0 else 2 end,
    case when n >= {DEFERRED} then 'running' when n % 2 = 0 then 'success' else 'failed' end::run_state, true, '{{}}'
from generate_series(1, {WIDE}) n;

insert into task (id, graph, name, state, priority, pool_slots, pool, queue, method, result, holds, node, token, try_number,
    has_inputs, is_leaf)
select first_task(r.id) + g.position, r.graph, g.name, s.state, 0, 1, 'default_pool', 'default',
    case s.state when 'deferred' then 'execute_complete' end, '1', s.state = 'running', 'node', r.id, 1,
    g.inputs is not null, cardinality(g.downstream) = 0
from run r join graph_task g using (graph), lateral (select case
    when r.id < {DEFERRED} then 'success' when g.position > 0 then 'pending' when r.id < {QUEUED} then 'deferred'
    when r.id < {RUNNING} then 'queued' else 'running' end::task_state as state) s;
update pool set held = (select count(*) from task where holds);

insert into trigger (id, token, node, start_at, deadline, sweep_at, overdue, queue, pool, classpath, about, spec)
select id, token, case when token % 2 = 1 then node end, now() - interval '1 minute', now() + interval '1 day',
    now() + interval '1 day', 'failed', queue, pool, 'triggers:FileTrigger', '', '' from task where state = 'deferred';
insert into check_log (task, report) select id, '{{}}' from trigger;
insert into attempt (task, try_number) select id, 1 from task where state = 'success' and position_of(id) = 0;
insert into xcom (task, key, value) select task, 'rows', '1' from attempt;
insert into pruned_run (dag_id, logical_date, id, state, run_id, tasks)
select 'busy', '2000-01-01Z'::timestamptz + n * interval '1 day', 0, 'success', 'old', '{{}}' from generate_series(1, {MANY}) n;
insert into signal (name, payload, early) select case when n < 5 then 'rare' else 'common' end, '1', true
from generate_series(1, {MANY}) n;
insert into asset_event (asset, payload) select case when n < 5 then 'asset' else 'other' end, '1' from generate_series(1, {MANY}) n;
update run set events = '{{1,2}}' where id = {RUNNING};
insert into watcher_item select 1 + (n < 5)::int, n from generate_series(1, {MANY}) n;
insert into taken_message select generate_series(1, {MANY});
insert into callback (task, kind, try_number, task_state, queue) select task, 'success', 1, 'success', 'default' from attempt
where run_of(task) > 1000;
insert into remote_step (token, task, node) values ({RUNNING}, first_task({RUNNING}), 'node');
"""  # noqa: E501
