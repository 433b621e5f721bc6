import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.util.concurrent.Callable;
import software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider;
import software.amazon.awssdk.awscore.client.builder.AwsClientBuilder;
import software.amazon.awssdk.http.Protocol;
import software.amazon.awssdk.http.nio.netty.NettyNioAsyncHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.cloudwatch.CloudWatchAsyncClient;
import software.amazon.awssdk.services.dynamodb.DynamoDbAsyncClient;
import software.amazon.awssdk.services.kinesis.KinesisAsyncClient;
import software.amazon.awssdk.utils.BinaryUtils;
import software.amazon.kinesis.common.ConfigsBuilder;
import software.amazon.kinesis.common.InitialPositionInStream;
import software.amazon.kinesis.common.InitialPositionInStreamExtended;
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

/**
 * A real KCL worker that prints what `tailrace consume --format json` prints.
 *
 * <p>Arguments: stream, application, worker id. With -Dcount=N it checkpoints at the Nth record and halts.
 */
public final class Peer implements ShardRecordProcessor {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final long COUNT = Long.getLong("count", Long.MAX_VALUE);

  private final String stream;
  private String shardId;
  private long printed;

  private Peer(String stream) {
    this.stream = stream;
  }

  public static void main(String[] args) {
    String stream = args[0];
    var kinesis =
        local(KinesisAsyncClient.builder(), "KINESIS")
            .httpClientBuilder(NettyNioAsyncHttpClient.builder().protocol(Protocol.HTTP1_1))
            .build();
    var oldest = InitialPositionInStreamExtended.newInitialPosition(InitialPositionInStream.TRIM_HORIZON);
    var configs =
        new ConfigsBuilder(
            new SingleStreamTracker(stream, oldest),
            args[1],
            kinesis,
            local(DynamoDbAsyncClient.builder(), "DYNAMODB").build(),
            local(CloudWatchAsyncClient.builder(), "CLOUDWATCH").build(),
            args[2],
            () -> new Peer(stream));

    var leases = configs.leaseManagementConfig();
    // Otherwise KCL probes the EC2 metadata address, whatever the environment says.
    leases.workerUtilizationAwareAssignmentConfig().disableWorkerMetrics(true);
    // Leases are renewed and discovered at the default pace. Only the start and the election are quicker.
    leases.shardSyncIntervalMillis(1000);
    leases.dynamoDbLockBasedLeaderHeartbeatPeriodInMillis(3000);
    leases.dynamoDbLockBasedLeaderLeaseDurationInMillis(Long.getLong("lockMillis", 120_000));
    leases.leaseAssignmentStrategy(LeaseAssignmentStrategy.valueOf(System.getProperty("strategy")));

    var scheduler =
        new Scheduler(
            configs.checkpointConfig(),
            configs.coordinatorConfig().parentShardPollIntervalMillis(1000),
            leases,
            configs.lifecycleConfig(),
            configs.metricsConfig().metricsLevel(MetricsLevel.NONE).metricsFactory(new NullMetricsFactory()),
            configs.processorConfig(),
            configs.retrievalConfig().retrievalSpecificConfig(new PollingConfig(stream, kinesis)));
    Runtime.getRuntime().addShutdownHook(new Thread(() -> haltAfter(() -> scheduler.startGracefulShutdown().get())));
    scheduler.run();
  }

  private static <B extends AwsClientBuilder<B, ?>> B local(B builder, String service) {
    return builder
        .endpointOverride(URI.create(System.getenv("AWS_ENDPOINT_URL_" + service)))
        .region(Region.of(System.getenv("AWS_REGION")))
        .credentialsProvider(EnvironmentVariableCredentialsProvider.create());
  }

  private static void haltAfter(Callable<?> lastStep) {
    try {
      lastStep.call();
      Runtime.getRuntime().halt(0);
    } catch (Exception failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private interface Checkpoint {
    void store() throws Exception;
  }

  private static void attempt(Checkpoint checkpoint) {
    try {
      checkpoint.store();
    } catch (Exception failure) {
      System.err.println("checkpoint failed: " + failure);
    }
  }

  private void print(KinesisClientRecord record) {
    System.out.println(
        JSON.createObjectNode()
            .put("stream", stream)
            .put("shardId", shardId)
            .put("sequenceNumber", record.sequenceNumber())
            .put("subSequenceNumber", record.subSequenceNumber())
            .put("partitionKey", record.partitionKey())
            .put("approximateArrivalTimestamp", record.approximateArrivalTimestamp().toEpochMilli())
            .put("data", BinaryUtils.copyBytesFrom(record.data())));
  }

  @Override
  public void initialize(InitializationInput input) {
    shardId = input.shardId();
  }

  @Override
  public void processRecords(ProcessRecordsInput input) {
    for (KinesisClientRecord record : input.records()) {
      print(record);
      if (++printed == COUNT) {
        attempt(() -> input.checkpointer().checkpoint(record.sequenceNumber(), record.subSequenceNumber()));
        Runtime.getRuntime().halt(0);
      }
    }
    attempt(() -> input.checkpointer().checkpoint());
  }

  @Override
  public void leaseLost(LeaseLostInput input) {}

  @Override
  public void shardEnded(ShardEndedInput input) {
    attempt(() -> input.checkpointer().checkpoint());
  }

  @Override
  public void shutdownRequested(ShutdownRequestedInput input) {
    attempt(() -> input.checkpointer().checkpoint());
  }
}
