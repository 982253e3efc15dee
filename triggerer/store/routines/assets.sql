-- The runs that assets' events call for.

-- The earliest event by which some alternative of the DAG's condition has a new event of each of its assets.
create or replace function condition_met_at(d dag) returns bigint language plpgsql stable as $$
begin
    return (select min(complete) from (
        select case when count(first_id) = count(*) then max(first_id) end as complete
        from jsonb_array_elements(d.assets) with ordinality a(names, place), jsonb_array_elements_text(a.names) name
        left join lateral (
            select e.id as first_id from subscription s join asset_event e on e.asset = s.asset and e.id > s.delivered
            where s.dag_id = d.dag_id and s.asset = name order by e.id limit 1) f on true
        group by a.place) alternatives);
end $$;

-- Makes one run with the DAG's new events up to `through`. A task must be able to hold them all, so past 10,000
-- events or 64 MiB of one asset the rest stay for the next run.
create or replace function deliver_events(dag_name text, through bigint) returns void language plpgsql as $$
declare taken bigint[]; run_name text;
begin
    with due as materialized (
        select s.asset, e.id from subscription s, lateral (
            select id, sum(octet_length(payload)) over (order by id rows unbounded preceding) as bytes from asset_event e
            where e.asset = s.asset and e.id > s.delivered and e.id <= through order by id limit 10000) e
        where s.dag_id = dag_name and e.bytes <= 64 << 20
    ), moved as (
        update subscription s set delivered = m.id from (select asset, max(id) as id from due group by asset) m
        where s.dag_id = dag_name and s.asset = m.asset
    )
    select array_agg(id order by id), 'asset__' || max(id) into taken, run_name from due;
    -- A run that was started by hand may have the name.
    while insert_runs(dag_name, array[run_name], array['{}'], array[clock_timestamp()], null, false, event_ids => taken) = '{}'
    loop
        run_name := run_name || '_';
    end loop;
end $$;

-- The DAGs that `fire_assets` has something to do for. One that can only go on waiting is passed over.
create or replace function dags_with_events() returns text[] language plpgsql stable as $$
begin
    return array(
        select dag_id from dag d where present and dag_id = any(array(
            select dag_id from subscription s
            where exists (select from asset_event e where e.asset = s.asset and e.id > s.delivered)))
            and condition_met_at(d) is not null and not (gathering and room_for_new_runs(d) <= 0));
end $$;

-- Gives a DAG the asset events that it has not had: a run each time its condition holds while it has room, and one run
-- for all that had to wait. Returns whether more may be due at once.
create or replace function fire_assets(dag_name text) returns boolean language plpgsql as $$
declare d dag; room int; through bigint;
begin
    perform lock_dag(dag_name);
    select * into d from dag where dag_id = dag_name and present;
    if not found then return false; end if;
    room := room_for_new_runs(d);
    for made in 0..100 loop
        through := condition_met_at(d);
        exit when through is null or made >= least(room, 100);
        perform deliver_events(dag_name, case when d.gathering then 1::bigint << 62 else through end);
    end loop;
    perform lock_state(), admit_runs(dag_name);
    update dag set gathering = not gathering
    where dag_id = dag_name and gathering <> (through is not null and (gathering or room <= 100));
    return through is not null and room > 100;
end $$;
