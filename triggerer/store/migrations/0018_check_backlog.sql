-- While a node's blocking checks begin late: by how many seconds, and what would help.
alter table node add column check_delay int, add column check_advice text;
