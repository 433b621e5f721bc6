CREATE TABLE metering.readings (
  site text,
  reading_id bigint,
  sensor text,
  time timestamp,
  value double,
  PRIMARY KEY (site, reading_id)
) WITH CLUSTERING ORDER BY (reading_id DESC);
