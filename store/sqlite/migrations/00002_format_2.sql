-- +goose Up
-- Logs of format 2 have events that release 0.1 cannot read. The number of this
-- migration makes that release refuse the database.
SELECT 1;
