-- While any transaction is open, as in a dump, PostgreSQL removes no dead row, and a search steps over each one that its
-- index leads to. A queue's dead rows are all at its head. So the hot searches begin at a point that moves on:
--   queued tasks   are indexed by generation. Whoever queues one gives it the present generation, and 0 is searched too.
--   pools          all move to each new generation, which leaves their old versions behind.
--   unowned waits  are searched from `unowned_from`. Whoever makes one gives it a `start_at` that is no earlier.

-- Keeps the present generation for one who queues tasks without the state lock.
create or replace function hold_generation() returns void language sql return pg_advisory_xact_lock_shared(8793, 6);

-- Begins a new generation after some claims, if few tasks have to move to it. Those that have long been queued go to 0
-- instead, so that they neither move again nor hold the others back.
create or replace function next_generation() returns void language plpgsql as $$
declare present generation; latest bigint := (select last_value from claim_token); ids bigint[];
begin
    select * into present from generation;
    if latest < present.began_with + 20 * chunk() or not pg_try_advisory_xact_lock(8793, 6) then return; end if;
    ids := array(select id from task where state = 'queued' and generation = present.number limit 2 * chunk());
    update task set generation = 0 where id = any(ids) and since < now() - interval '1 minute';
    if cardinality(ids) = 2 * chunk() then return; end if;
    update task set generation = present.number + 1 where id = any(ids) and generation <> 0;
    update pool set generation = present.number + 1 where generation = present.number;
    update generation set number = present.number + 1, began_with = latest, unowned_from = (
        with recursive line(driver, queue) as (
            select 'triggerer'::driver, '' collate "C"
            union all
            select w.* from line, lateral (
                select driver, queue from trigger
                where node is null and driver <> 'step' and (driver, queue) > (line.driver, line.queue)
                    and start_at >= present.unowned_from
                order by driver, queue limit 1) w
        )
        select least(now() - interval '1 second', min(w.start_at)) from line, lateral (
            select start_at from trigger
            where node is null and driver <> 'step' and driver = line.driver and queue = line.queue
                and start_at >= present.unowned_from
            order by start_at limit 1) w);
end $$;
