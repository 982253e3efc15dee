-- Adds to tries' logs, of which the start and the end are kept. `last_write` keeps a write whose reply was lost from
-- being added twice.
create or replace function append_logs(parts printed[]) returns void language plpgsql as $$
declare kept int := 256 * 1024;  -- As `KEPT_CHARS` in roles/log_writer.py.
begin
    insert into attempt as old (task, try_number, size, last_write, head, tail)
    select task, try_number, size, write, left(text, kept), right(substr(text, kept + 1), kept)
    from unnest(parts) order by task, try_number
    on conflict (task, try_number) do update set size = old.size + excluded.size, last_write = excluded.last_write,
        head = case when old.size >= kept then old.head else left(old.head || excluded.head, kept) end,
        tail = right(old.tail || substr(excluded.head, kept - length(old.head) + 1) || excluded.tail, kept)
    where old.last_write is distinct from excluded.last_write;
end $$;
