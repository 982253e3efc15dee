-- What the readers of logs and queues ask.

-- name: read_positions
select * from triggerer.read_positions($1, $2);

-- name: keep_taken
select triggerer.keep_taken($1::text::jsonb);

-- name: rewind_positions
-- For a topic that was deleted and made again, all of which is new.
with gone as (delete from triggerer.log_position where source = $1 and topic = $2 returning part)
insert into triggerer.log_position (source, topic, part, read_to, spent_to) select distinct $1, $2, part, 0, 0 from gone;

-- name: taken_messages
select fingerprint from triggerer.taken_message where fingerprint = any($1);
