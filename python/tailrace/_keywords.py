"""The settings of a Consumer, for type checkers. `make docs` writes this file from the library's table."""

from collections.abc import Mapping
from datetime import timedelta
from os import PathLike
from typing import Literal, TypedDict


# fmt: off
class Settings(TypedDict, total=False):
    retrieval_mode: Literal["polling", "fanout"] | None
    """Poll each shard, or have its records pushed by enhanced fan-out, which AWS bills separately."""
    fanout_config_consumer_name: str | None
    """The fan-out consumer to find or register, if it is not named after the application."""
    fanout_config_consumer_arn: str | None
    """A fan-out consumer to use as it is, with no look-up or registration."""
    fanout_config_idle_timeout_millis: int | timedelta | None
    """A subscription that is silent for this long is made again."""
    max_records: int | None
    """The most stored records in one read. Fewer are asked for when memory is short."""
    idle_time_between_reads_in_millis: int | timedelta | None
    """The time between reads of a shard that is caught up. One that is behind is read as fast as its quota allows.
    Neither is read more than 5 times a second. Caught-up shards are read in groups, so the first pause can be
    shorter."""
    kinesis_encoding: Literal["auto", "cbor", "json"] | None
    """How records are asked for. AUTO is CBOR at AWS's own endpoints, which takes less CPU and a quarter fewer bytes,
    and JSON elsewhere. If CBOR fails, the stream is read in JSON."""
    memory_budget_mib: int | None
    """The memory for records, over all shards. Consumers in one process share the largest budget among them."""
    stop_after_records: int | None
    """Stop cleanly after delivering exactly this many records. 0 means never."""
    stop_when_caught_up: bool | None
    """Stop cleanly once every shard has been read to its tip, or is in the hands of another live worker."""
    on_misrouted_aggregate: Literal["deliver", "drop"] | None
    """For a KPL aggregate with a key outside its shard's range. Java drops it, which loses nothing only if every
    producer is the KPL and sends those records again."""
    decode: Literal["none", "gzip", "cloudwatch_logs"] | None
    """Unpack each record before it is delivered."""
    scan_read_units_per_second: int | None
    """What the whole fleet may use to read a table's existing items. 0 is half of the table's read limit, or 6,000 if
    it has none."""
    checkpoint_mode: Literal["automatic", "explicit"] | None
    """Whether acknowledged records are checkpointed with each lease renewal, or only when the handler asks."""
    call_process_records_even_for_empty_record_list: bool | None
    """Deliver empty batches too, which gives an idle shard's handler a regular turn."""
    handler_threads: int | None
    """How many shards' handlers the library can run at the same moment."""
    task_backoff_time_millis: int | timedelta | None
    """The pause after a handler throws. It doubles with each failure, up to 30 s."""
    max_handler_attempts: int | None
    """How often a batch is tried before `onHandlerFailure` applies. 0 means for ever. With `skip` or `deadLetter`, the
    default is 3."""
    on_handler_failure: Literal["stop", "skip", "dead_letter", "retry"] | None
    """`stop` ends the consumer with an error. `skip` and `deadLetter` deliver the batch again one record at a time, and
    set aside only the records that use up their attempts. `retry` finds the record, and tries it for ever."""
    dead_letters: str | PathLike[str] | None
    """A file or `s3://BUCKET/PREFIX` for dead letters. With it, `onHandlerFailure` is `deadLetter` by default."""
    max_failed_records_percent: int | None
    """If more of a stream's records than this are skipped or dead-lettered, the set-up counts as wrong, and the
    consumer ends with an error. 100 allows any number."""
    shutdown_grace_millis: int | timedelta | None
    """How long a stop waits for handlers and their acknowledgements."""
    startup_timeout_millis: int | timedelta | None
    """How long a starting worker waits for a service that throttles or fails, and for a stream or table that is being
    created."""
    access_denied_grace_millis: int | timedelta | None
    """How long a running worker retries a call that worked before and is now denied, or any write of a sink. Then it
    ends with the error."""
    reader_stall_millis: int | timedelta | None
    """A shard's reader is restarted when a read is this long overdue. See monitoring."""
    handler_stall_millis: int | timedelta | None
    """A handler is stuck when it has been at one call, or failing at it, for this long."""
    on_stuck_handler: Literal["report", "release_lease"] | None
    """Whether a stuck handler is only reported, or its shard also goes to another worker."""
    on_aged_out_records: Literal["report", "stop"] | None
    """When records have left the stream unread: log an error and read on, or end with that error."""
    log_format: Literal["text", "json"] | None
    """The form of the log's lines on stderr."""
    log_level: Literal["debug", "info", "warning", "error"] | None
    """The least that is logged."""
    table_name: str | None
    """The lease table, if it is not named after the application."""
    lease_table_deletion_protection_enabled: bool | None
    """Protect the lease table from deletion when creating it."""
    billing_mode: Literal["pay_per_request", "provisioned"] | None
    """How a new lease table is billed."""
    initial_lease_table_read_capacity: int | None
    """The read units of a new lease table, and of its index, if it is `PROVISIONED`."""
    initial_lease_table_write_capacity: int | None
    """Their write units. A lease takes three in each `failoverTimeMillis`."""
    lease_table_pitr_enabled: bool | None
    """Turn point-in-time recovery on for the lease table, new or not, when a worker starts."""
    tags: Mapping[str, str] | None
    """The tags of a new lease table."""
    failover_time_millis: int | timedelta | None
    """A lease that is not renewed for this long has expired. Renewals come about three times as often. It must be the
    same throughout a fleet."""
    lease_discovery_interval_millis: int | timedelta | None
    """How often a worker looks for leases that it was given, and at the leader lock. Keep it well under
    `failoverTimeMillis`. A quiet fleet or a provisioned table can stretch it."""
    graceful_lease_handoff_timeout_millis: int | timedelta | None
    """How long a handoff waits for the handler and its acknowledgements."""
    cleanup_leases_upon_shard_completion: bool | None
    """Delete a finished shard's lease once all its children have checkpoints."""
    completed_lease_cleanup_interval_millis: int | timedelta | None
    """How often a finished lease is considered for deletion."""
    worker_metrics_reporter_freq_in_millis: int | timedelta | None
    """How often a worker reports its CPU use. One that is silent for twice as long gets no leases. It must be the same
    throughout a fleet."""
    disable_worker_metrics: bool | None
    """Report no CPU use, so that this worker is balanced by throughput alone."""
    dynamo_db_lock_based_leader_lease_duration_in_millis: int | timedelta | None
    """How long the leader lock lasts. Heartbeats come three times as often. A quiet fleet stretches both."""
    lease_assignment_interval_millis: int | timedelta | None
    """How often the leader scans the table. From 2,000 items on, the interval grows with the table, up to tenfold. A
    quiet fleet or a provisioned table can stretch it too."""
    shard_sync_interval_millis: int | timedelta | None
    """How often the leader lists the shards when nothing looks amiss."""
    lease_assignment_strategy: Literal["worker_utilization_aware", "lease_count_based"] | None
    """Balance by CPU and throughput, or by the number of leases."""
    re_balance_threshold_percentage: int | None
    """Leases move only if that changes a worker's load by at least this much."""
    max_leases_for_worker: int | None
    """The most unfinished leases that the leader gives one worker."""
    max_throughput_per_host_kbps: int | None
    """A worker that reads more KiB a second than this is given no further lease. 0 means no limit."""
    former_streams_leases_deletion_strategy: Literal["no_streams_leases_deletion", "former_streams_auto_detection_deferred_deletion", "provided_streams_deferred_deletion"] | None  # noqa: E501
    """Which streams that have left the list lose their leases: none, all, or the retired ones."""
    wait_period_to_delete_former_streams_millis: int | timedelta | None
    """How long such a stream has to come back, with its checkpoints."""
    stream_info_mode: Literal["disabled", "track_only"] | None
    """Whether the leader stores each stream's `StreamId` in an item, as KCL 3.4 and later can."""
    coordinator_state_table_name: str | None
    """The coordinator table of a three-table application, if it is not `APP-CoordinatorState`."""
    worker_metrics_table_name: str | None
    """Its worker metrics table, if that is not `APP-WorkerMetricStats`."""
    create_three_tables: bool | None
    """Give a new application three tables, so that KCL 3.0-3.4 workers can join it."""
    coordinator_state_billing_mode: Literal["pay_per_request", "provisioned"] | None
    """How a new coordinator table is billed."""
    coordinator_state_read_capacity: int | None
    """Its read units, if it is `PROVISIONED`."""
    coordinator_state_write_capacity: int | None
    """Its write units, if it is `PROVISIONED`."""
    coordinator_state_deletion_protection_enabled: bool | None
    """Protect it from deletion when creating it."""
    coordinator_state_point_in_time_recovery_enabled: bool | None
    """Turn point-in-time recovery on for it, new or not, when a worker starts."""
    coordinator_state_tags: Mapping[str, str] | None
    """The tags of a new coordinator table."""
    worker_metrics_billing_mode: Literal["pay_per_request", "provisioned"] | None
    """How a new worker metrics table is billed."""
    worker_metrics_read_capacity: int | None
    """Its read units, if it is `PROVISIONED`."""
    worker_metrics_write_capacity: int | None
    """Its write units, if it is `PROVISIONED`."""
    worker_metrics_deletion_protection_enabled: bool | None
    """Protect it from deletion when creating it."""
    worker_metrics_point_in_time_recovery_enabled: bool | None
    """Turn point-in-time recovery on for it, new or not, when a worker starts."""
    worker_metrics_tags: Mapping[str, str] | None
    """The tags of a new worker metrics table."""
    migrate_all_entities_to_lease_table: bool | None
    """Run phase 2 of the migration to a single table."""
    table_migration_complete_bake_time_seconds: int | timedelta | None
    """How long phase 2 must hold before the migration becomes final."""
    client_version_config: Literal["detect", "client_version_config_3x", "client_version_config_compatible_with_2x", "client_version_config_compatible_with_2x_phase1"] | None  # noqa: E501
    """The stage of an upgrade from KCL 2.x. `DETECT` follows what is stored, and refuses a table that 2.x may be
    using."""
    upgrade_bake_time_millis: int | timedelta | None
    """How long the fleet must be ready before each step of that upgrade."""
    max_leases_to_steal_at_one_time: int | None
    """While working as KCL 2.x does, how many leases a worker takes from a live one in a round."""
    metrics_level: Literal["none", "summary", "detailed"] | None
    """Which metrics go to CloudWatch, where they are billed."""
    metrics_enabled_dimensions: str | None
    """The dimensions kept: `ALL`, or some of `Operation`, `ShardId`, `StreamId` and `WorkerIdentifier`, with commas."""
    metrics_buffer_time_millis: int | timedelta | None
    """How often metrics are published."""
    metrics_max_queue_size: int | None
    """The most series that wait to be published. Further ones are dropped."""
