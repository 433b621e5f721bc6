import com.google.common.util.concurrent.FutureCallback;
import com.google.common.util.concurrent.Futures;
import com.google.common.util.concurrent.MoreExecutors;
import java.io.File;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;
import software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider;
import software.amazon.kinesis.producer.KinesisProducer;
import software.amazon.kinesis.producer.KinesisProducerConfiguration;
import software.amazon.kinesis.producer.UserRecordResult;

/** The benchmark's producer on the KPL. Takes STREAM STOP_FILE plain|aggregated MAX_OUTSTANDING. */
public final class Writer implements FutureCallback<UserRecordResult> {
  private final AtomicLong stored = new AtomicLong();
  private final AtomicLong failed = new AtomicLong();

  public static void main(String[] args) throws InterruptedException {
    var stopFile = new File(args[1]);
    var producer = new KinesisProducer(local().setAggregationEnabled(args[2].equals("aggregated")));
    int maxOutstanding = Integer.parseInt(args[3]);
    var outcomes = new Writer();
    byte[] filler = "x".repeat(92).getBytes();
    long sent = 0;
    for (; sent % 500 != 0 || !stopFile.exists(); sent++) {
      while (producer.getOutstandingRecordsCount() >= maxOutstanding) {
        Thread.sleep(10);
      }
      var data = ByteBuffer.allocate(100).putLong(sent).put(filler).flip();
      var outcome = producer.addUserRecord(args[0], "customer-" + sent % 100_000, data);
      Futures.addCallback(outcome, outcomes, MoreExecutors.directExecutor());
    }
    producer.flushSync();
    // The KPL stops counting a record as outstanding before it calls back.
    while (outcomes.stored.get() + outcomes.failed.get() < sent) {
      Thread.sleep(10);
    }
    producer.destroy();
    System.out.println("sent " + sent);
    System.exit(outcomes.failed.get() == 0 ? 0 : 1);
  }

  /** With no region, or no keys, the KPL would ask EC2's metadata for them. */
  private static KinesisProducerConfiguration local() {
    URI kinesis = endpoint("KINESIS");
    URI sts = endpoint("STS");
    URI cloudWatch = endpoint("CLOUDWATCH");
    return new KinesisProducerConfiguration()
        .setRegion(System.getenv("AWS_REGION"))
        .setCredentialsProvider(EnvironmentVariableCredentialsProvider.create())
        .setCaCertFile(System.getenv("SSL_CERT_FILE"))
        .setKinesisEndpoint(kinesis.getHost())
        .setKinesisPort(kinesis.getPort())
        .setStsEndpoint(sts.getHost())
        .setStsPort(sts.getPort())
        .setCloudwatchEndpoint(cloudWatch.getHost())
        .setCloudwatchPort(cloudWatch.getPort());
  }

  private static URI endpoint(String service) {
    return URI.create(System.getenv("AWS_ENDPOINT_URL_" + service));
  }

  @Override
  public void onSuccess(UserRecordResult result) {
    stored.incrementAndGet();
  }

  @Override
  public void onFailure(Throwable failure) {
    if (failed.getAndIncrement() == 0) {
      failure.printStackTrace();
    }
  }
}
