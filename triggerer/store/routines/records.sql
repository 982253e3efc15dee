-- What a node and the routines pass to each other. None of it is stored.

drop type if exists printed, outcome, deferral, adopted, taker, share;

-- What a node reports about one claim. `settle` lists the kinds.
create type outcome as (
    id bigint, token bigint, kind text, value text, error text, due float8, memory text, kill text, acked boolean,
    taken text
);
create type deferral as (
    id bigint, token bigint, memory text, method text, kwargs text, sensor text, driver driver, classpath text,
    start_at float8, deadline float8, grace float8, overdue text, limit_name text, has_on_kill boolean, about bytea, spec bytea,
    signal text, finishes boolean, number int, late_at float8, label text
);
-- A claimed wait, in the order of `Claim`.
create type adopted as (
    id bigint, token bigint, classpath text, spec bytea, moved boolean, watcher int, memory text, report text,
    shareable boolean, unloadable boolean
);
-- Some of a pool's slots.
create type share as (pool text collate "C", slots bigint);
-- A wait that asks for a signal. A tentative one does not use it up. An early one takes those from before its run.
create type taker as (id bigint, token bigint, wait int, tentative boolean, name text, early boolean);
-- A part of a try's log. Its middle may have been left out of `text`, but not out of `size`.
create type printed as (task bigint, try_number int, size bigint, text text, write bigint);
