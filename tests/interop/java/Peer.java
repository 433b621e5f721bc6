import com.fasterxml.jackson.databind.ObjectMapper;
import java.lang.reflect.Method;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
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
import software.amazon.kinesis.common.StreamConfig;
import software.amazon.kinesis.common.StreamIdentifier;
import software.amazon.kinesis.coordinator.Scheduler;
import software.amazon.kinesis.lifecycle.events.InitializationInput;
import software.amazon.kinesis.lifecycle.events.LeaseLostInput;
import software.amazon.kinesis.lifecycle.events.ProcessRecordsInput;
import software.amazon.kinesis.lifecycle.events.ShardEndedInput;
import software.amazon.kinesis.lifecycle.events.ShutdownRequestedInput;
import software.amazon.kinesis.metrics.MetricsLevel;
import software.amazon.kinesis.metrics.NullMetricsFactory;
import software.amazon.kinesis.processor.FormerStreamsLeasesDeletionStrategy;
import software.amazon.kinesis.processor.MultiStreamTracker;
import software.amazon.kinesis.processor.ShardRecordProcessor;
import software.amazon.kinesis.processor.ShardRecordProcessorFactory;
import software.amazon.kinesis.processor.SingleStreamTracker;
import software.amazon.kinesis.processor.StreamTracker;
import software.amazon.kinesis.retrieval.KinesisClientRecord;
import software.amazon.kinesis.retrieval.RetrievalConfig;
import software.amazon.kinesis.retrieval.polling.PollingConfig;

/**
 * A real KCL worker that prints what `tailrace consume --format json` prints.
 *
 * <p>Arguments: stream, application, worker id, and settings as NAME=VALUE. With -Dcount=N it checkpoints at the Nth
 * record and halts. A stream of the form ID,ID names those of a multi-stream application, by KCL's identifiers. It
 * compiles against KCL 2.7 to 3.5, so whatever only some of them have is reached by name.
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

  public static void main(String[] args) throws ReflectiveOperationException {
    String stream = args[0];
    var kinesis =
        local(KinesisAsyncClient.builder(), "KINESIS")
            .httpClientBuilder(NettyNioAsyncHttpClient.builder().protocol(Protocol.HTTP1_1))
            .build();
    var settings = new ArrayList<>(List.of(args).subList(3, args.length));
    var start =
        InitialPositionInStreamExtended.newInitialPosition(
            settings.remove("initialPosition=LATEST")
                ? InitialPositionInStream.LATEST
                : InitialPositionInStream.TRIM_HORIZON);
    StreamTracker tracker =
        stream.contains(",") ? new Several(stream.split(","), start) : new SingleStreamTracker(stream, start);
    var polling = tracker.isMultiStream() ? new PollingConfig(kinesis) : new PollingConfig(stream, kinesis);
    var configs =
        new ConfigsBuilder(
            tracker,
            args[1],
            kinesis,
            local(DynamoDbAsyncClient.builder(), "DYNAMODB").build(),
            local(CloudWatchAsyncClient.builder(), "CLOUDWATCH").build(),
            args[2],
            new ShardRecordProcessorFactory() {
              @Override
              public ShardRecordProcessor shardRecordProcessor() {
                return new Peer(stream);
              }

              @Override
              public ShardRecordProcessor shardRecordProcessor(StreamIdentifier identifier) {
                return new Peer(identifier.streamName());
              }
            });

    var leases = configs.leaseManagementConfig();
    var coordinator = configs.coordinatorConfig();
    var sections = new ArrayList<Object>(List.of(leases, coordinator));
    if (!RetrievalConfig.KINESIS_CLIENT_LIB_USER_AGENT_VERSION.startsWith("2.")) {
      sections.add(leases.getClass().getMethod("workerUtilizationAwareAssignmentConfig").invoke(leases));
      // Otherwise KCL 3 probes the EC2 metadata address, whatever the environment says.
      set(sections, "disableWorkerMetrics", "true");
    }
    for (String setting : settings) {
      String[] parts = setting.split("=", 2);
      set(sections, parts[0], parts[1]);
    }

    var scheduler =
        new Scheduler(
            configs.checkpointConfig(),
            coordinator,
            leases,
            configs.lifecycleConfig(),
            configs.metricsConfig().metricsLevel(MetricsLevel.NONE).metricsFactory(new NullMetricsFactory()),
            configs.processorConfig(),
            configs.retrievalConfig().retrievalSpecificConfig(polling));
    Runtime.getRuntime().addShutdownHook(new Thread(() -> haltAfter(() -> scheduler.startGracefulShutdown().get())));
    scheduler.run();
  }

  private static final class Several implements MultiStreamTracker {
    private final List<StreamConfig> streams = new ArrayList<>();

    Several(String[] identifiers, InitialPositionInStreamExtended start) {
      for (String identifier : identifiers) {
        streams.add(new StreamConfig(StreamIdentifier.multiStreamInstance(identifier), start));
      }
    }

    @Override
    public List<StreamConfig> streamConfigList() {
      return streams;
    }

    @Override
    public FormerStreamsLeasesDeletionStrategy formerStreamsLeasesDeletionStrategy() {
      return new FormerStreamsLeasesDeletionStrategy.NoLeaseDeletionStrategy();
    }
  }

  private static void set(List<Object> sections, String name, String value) throws ReflectiveOperationException {
    for (Object section : sections) {
      for (Method setter : section.getClass().getMethods()) {
        if (setter.getName().equals(name) && setter.getParameterCount() == 1) {
          setter.invoke(section, JSON.convertValue(value, setter.getParameterTypes()[0]));
          return;
        }
      }
    }
    throw new NoSuchMethodException("this KCL has no setting " + name);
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
