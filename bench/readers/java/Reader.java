import java.net.URI;
import java.util.zip.CRC32;
import software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider;
import software.amazon.awssdk.awscore.client.builder.AwsClientBuilder;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.cloudwatch.CloudWatchAsyncClient;
import software.amazon.awssdk.services.dynamodb.DynamoDbAsyncClient;
import software.amazon.awssdk.services.kinesis.KinesisAsyncClient;
import software.amazon.kinesis.common.ConfigsBuilder;
import software.amazon.kinesis.common.InitialPositionInStream;
import software.amazon.kinesis.common.InitialPositionInStreamExtended;
import software.amazon.kinesis.common.KinesisClientUtil;
import software.amazon.kinesis.coordinator.Scheduler;
import software.amazon.kinesis.leases.LeaseAssignmentStrategy;
import software.amazon.kinesis.lifecycle.events.InitializationInput;
import software.amazon.kinesis.lifecycle.events.LeaseLostInput;
import software.amazon.kinesis.lifecycle.events.ProcessRecordsInput;
import software.amazon.kinesis.lifecycle.events.ShardEndedInput;
import software.amazon.kinesis.lifecycle.events.ShutdownRequestedInput;
import software.amazon.kinesis.metrics.MetricsLevel;
import software.amazon.kinesis.metrics.NullMetricsFactory;
import software.amazon.kinesis.processor.ShardRecordProcessor;
import software.amazon.kinesis.processor.SingleStreamTracker;
import software.amazon.kinesis.retrieval.KinesisClientRecord;
import software.amazon.kinesis.retrieval.polling.PollingConfig;

/** The benchmark's consumer on Java KCL. Takes STREAM APPLICATION MODE IDLE_MILLIS WORKER. */
public final class Reader implements ShardRecordProcessor {
  private final CRC32 crc = new CRC32();
  private String shardId;
  private long records;
  private long sum;
  private long checkpointAt = System.nanoTime();

  public static void main(String[] args) {
    var kinesis = KinesisClientUtil.createKinesisAsyncClient(local(KinesisAsyncClient.builder(), "KINESIS"));
    var oldest = InitialPositionInStreamExtended.newInitialPosition(InitialPositionInStream.TRIM_HORIZON);
    var configs =
        new ConfigsBuilder(
            new SingleStreamTracker(args[0], oldest),
            args[1],
            kinesis,
            local(DynamoDbAsyncClient.builder(), "DYNAMODB").build(),
            local(CloudWatchAsyncClient.builder(), "CLOUDWATCH").build(),
            args[4],
            Reader::new);
    var leases = configs.leaseManagementConfig().leaseAssignmentStrategy(LeaseAssignmentStrategy.LEASE_COUNT_BASED);
    leases.shardSyncIntervalMillis(1000); // A pause at the start, and nowhere else.
    // Otherwise KCL 3 probes the EC2 metadata address, whatever the environment says.
    leases.workerUtilizationAwareAssignmentConfig().disableWorkerMetrics(true);
    var retrieval = configs.retrievalConfig();
    if (args[2].equals("POLLING")) {
      retrieval.retrievalSpecificConfig(
          new PollingConfig(args[0], kinesis).idleTimeBetweenReadsInMillis(Long.parseLong(args[3])));
    }
    new Scheduler(
            configs.checkpointConfig(),
            configs.coordinatorConfig(),
            leases,
            configs.lifecycleConfig(),
            configs.metricsConfig().metricsLevel(MetricsLevel.NONE).metricsFactory(new NullMetricsFactory()),
            configs.processorConfig(),
            retrieval)
        .run();
  }

  private static <B extends AwsClientBuilder<B, ?>> B local(B builder, String service) {
    return builder
        .endpointOverride(URI.create(System.getenv("AWS_ENDPOINT_URL_" + service)))
        .region(Region.of(System.getenv("AWS_REGION")))
        .credentialsProvider(EnvironmentVariableCredentialsProvider.create());
  }

  @Override
  public void initialize(InitializationInput input) {
    shardId = input.shardId();
  }

  @Override
  public void processRecords(ProcessRecordsInput input) {
    long now = System.nanoTime();
    for (KinesisClientRecord record : input.records()) {
      crc.reset();
      crc.update(record.data());
      sum += crc.getValue();
    }
    records += input.records().size();
    String key = input.records().get(0).partitionKey();
    String last = input.records().get(input.records().size() - 1).sequenceNumber();
    System.out.println("read " + shardId + " " + records + " " + sum + " " + last + " " + key + " " + now);
    if (now < checkpointAt) {
      return;
    }
    checkpointAt = now + 3_000_000_000L;
    try {
      input.checkpointer().checkpoint();
    } catch (Exception failure) {
      System.err.println("checkpoint failed: " + failure);
    }
  }

  @Override
  public void leaseLost(LeaseLostInput input) {}

  @Override
  public void shardEnded(ShardEndedInput input) {}

  @Override
  public void shutdownRequested(ShutdownRequestedInput input) {}
}
