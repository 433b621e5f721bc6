import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URI;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import software.amazon.awssdk.core.SdkBytes;
import software.amazon.awssdk.core.SdkPojo;
import software.amazon.awssdk.core.client.config.SdkClientConfiguration;
import software.amazon.awssdk.core.client.config.SdkClientOption;
import software.amazon.awssdk.http.SdkHttpMethod;
import software.amazon.awssdk.protocols.cbor.AwsCborProtocolFactory;
import software.amazon.awssdk.protocols.core.OperationInfo;
import software.amazon.awssdk.protocols.json.AwsJsonProtocol;
import software.amazon.awssdk.services.kinesis.model.ChildShard;
import software.amazon.awssdk.services.kinesis.model.GetRecordsRequest;
import software.amazon.awssdk.services.kinesis.model.GetRecordsResponse;
import software.amazon.awssdk.services.kinesis.model.Record;
import software.amazon.awssdk.services.kinesis.model.SubscribeToShardEvent;
import software.amazon.awssdk.services.kinesis.model.SubscribeToShardRequest;

/**
 * Writes Kinesis's messages with the Java SDK's own CBOR marshaller, and makes no call. It answers each line of stdin
 * with a message in base64. A line is words, and the first says which message.
 */
public final class SdkCbor {
  private static final AwsCborProtocolFactory FACTORY =
      AwsCborProtocolFactory.builder()
          .clientConfiguration(
              SdkClientConfiguration.builder()
                  .option(SdkClientOption.ENDPOINT, URI.create("http://127.0.0.1:1"))
                  .build())
          .protocol(AwsJsonProtocol.AWS_JSON)
          .protocolVersion("1.1")
          .build();
  private static final OperationInfo OPERATION =
      OperationInfo.builder().requestUri("/").httpMethod(SdkHttpMethod.POST).hasPayloadMembers(true).build();

  public static void main(String[] args) throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = in.readLine()) != null; ) {
      var request = FACTORY.createProtocolMarshaller(OPERATION).marshall(message(line.split(" ", -1)));
      byte[] body = request.contentStreamProvider().orElseThrow().newStream().readAllBytes();
      System.out.println(Base64.getEncoder().encodeToString(body));
    }
  }

  private static SdkPojo message(String[] words) {
    return switch (words[0]) {
      case "GetRecords" -> GetRecordsRequest.builder().shardIterator(words[1]).limit(Integer.valueOf(words[2])).build();
      case "SubscribeToShard" ->
          SubscribeToShardRequest.builder()
              .consumerARN(words[1])
              .shardId(words[2])
              .startingPosition(start -> start.type("AT_TIMESTAMP").timestamp(time(words[3])))
              .build();
      case "reply" ->
          GetRecordsResponse.builder()
              .nextShardIterator(words[1].isEmpty() ? null : words[1])
              .childShards(words[1].isEmpty() ? children(words[2]) : null)
              .millisBehindLatest(0L)
              .records(records(words))
              .build();
      case "event" ->
          SubscribeToShardEvent.builder()
              .continuationSequenceNumber(words[1].isEmpty() ? null : words[1])
              .childShards(words[1].isEmpty() ? children(words[2]) : null)
              .millisBehindLatest(0L)
              .records(records(words))
              .build();
      default -> throw new IllegalArgumentException(words[0]);
    };
  }

  /** Each is ID,PARENT,FIRST_HASH,LAST_HASH, with a semicolon between two. */
  private static List<ChildShard> children(String word) {
    List<ChildShard> children = new ArrayList<>();
    for (String child : word.split(";")) {
      String[] parts = child.split(",");
      children.add(
          ChildShard.builder()
              .shardId(parts[0])
              .parentShards(parts[1])
              .hashKeyRange(range -> range.startingHashKey(parts[2]).endingHashKey(parts[3]))
              .build());
    }
    return children;
  }

  /** From the fourth word on, each is SEQUENCE_NUMBER,MILLIS,KEY,DATA, with the last two in base64. */
  private static List<Record> records(String[] words) {
    List<Record> records = new ArrayList<>();
    for (String word : List.of(words).subList(3, words.length)) {
      String[] parts = word.split(",", -1);
      records.add(
          Record.builder()
              .sequenceNumber(parts[0])
              .approximateArrivalTimestamp(time(parts[1]))
              .partitionKey(bytes(parts[2]).asUtf8String())
              .data(bytes(parts[3]))
              .encryptionType("KMS")
              .build());
    }
    return records;
  }

  private static SdkBytes bytes(String base64) {
    return SdkBytes.fromByteArray(Base64.getDecoder().decode(base64));
  }

  private static Instant time(String millis) {
    return Instant.ofEpochMilli(Long.parseLong(millis));
  }
}
