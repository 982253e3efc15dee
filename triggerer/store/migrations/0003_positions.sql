-- How far a group of readers has got in a partition of a log, such as a Kafka topic's. See routines/positions.sql.
create table log_position (
    id bigint generated always as identity primary key,
    read_to bigint not null,  -- The offset after the last message that was read.
    spent_to bigint not null,  -- The first message before that which was left for other readers, or else `read_to`.
    taken bigint,  -- Set if the last message was taken: to its timestamp, or to 0 if that is not known.
    at timestamptz not null default now(),
    source text collate "C" not null,
    topic text collate "C" not null,
    part int not null,
    constraint position_is_ordered check (0 <= spent_to and spent_to <= read_to)
);
create index log_position_of_part on log_position (source, topic, part, read_to);

-- A message of a queue that a wait has taken. It is known if it comes again, as when its delete has failed.
create table taken_message (fingerprint bigint primary key, at timestamptz not null default now());
create index taken_message_by_age on taken_message (at);
