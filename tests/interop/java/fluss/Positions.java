import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.fluss.client.admin.KvSnapshotLease;
import org.apache.fluss.client.admin.OffsetSpec;
import org.apache.fluss.client.admin.ProducerOffsetsResult;
import org.apache.fluss.client.metadata.KvSnapshots;
import org.apache.fluss.client.metadata.LakeSnapshot;
import org.apache.fluss.metadata.TableBucket;

/** Offsets, snapshots and leases. A number for each bucket is a list of [bucket, number]. */
public final class Positions {
    private Positions() {}

    /** Of bucket 0, "at" "earliest", "latest" or a time. */
    public static Object offset(JsonNode request) {
        JsonNode at = request.get("at");
        OffsetSpec spec = switch (at.asText()) {
            case "earliest" -> new OffsetSpec.EarliestSpec();
            case "latest" -> new OffsetSpec.LatestSpec();
            default -> new OffsetSpec.TimestampSpec(at.asLong());
        };
        var listed = request.has("partition")
                ? Session.admin().listOffsets(
                        Session.path(request), request.get("partition").asText(), List.of(0), spec)
                : Session.admin().listOffsets(Session.path(request), List.of(0), spec);
        return listed.bucketResult(0).join();
    }

    public static Object lakeSnapshot(JsonNode request) {
        LakeSnapshot found = Session.admin().getLatestLakeSnapshot(Session.path(request)).join();
        return Map.of("id", found.getSnapshotId(), "offsets", pairs(found.getTableBucketsOffset()));
    }

    public static Object keySnapshots(JsonNode request) {
        var asked = request.has("partition")
                ? Session.admin().getLatestKvSnapshots(
                        Session.path(request), request.get("partition").asText())
                : Session.admin().getLatestKvSnapshots(Session.path(request));
        KvSnapshots found = asked.join();
        List<Object> snapshots = new ArrayList<>();
        for (int number : found.getBucketIds().stream().sorted().toList()) {
            var bucket = new TableBucket(found.getTableId(), found.getPartitionId(), number);
            snapshots.add(Requests.object(
                    "bucket", Session.json(bucket),
                    "id", found.getSnapshotId(number).stream().boxed().findAny().orElse(null),
                    "offset", found.getLogOffset(number).stream().boxed().findAny().orElse(null)));
        }
        return snapshots;
    }

    /** Gives the snapshots that have gone. */
    public static Object acquireLease(JsonNode request) {
        var acquired = lease(request).acquireSnapshots(byBucket(request.get("snapshots")));
        return pairs(acquired.join().getUnavailableSnapshots());
    }

    public static void renewLease(JsonNode request) {
        lease(request).renew().join();
    }

    public static void releaseLease(JsonNode request) {
        var buckets = request.get("buckets").valueStream().map(Session::bucket);
        lease(request).releaseSnapshots(buckets.collect(Collectors.toSet())).join();
    }

    public static void dropLease(JsonNode request) {
        lease(request).dropLease().join();
    }

    public static Object registerProducer(JsonNode request) {
        Map<TableBucket, Long> offsets = byBucket(request.get("offsets"));
        return Session.admin().registerProducerOffsets(producer(request), offsets).join().name();
    }

    public static Object producerOffsets(JsonNode request) {
        ProducerOffsetsResult found = Session.admin().getProducerOffsets(producer(request)).join();
        if (found == null) {
            return null;
        }
        return found.getTableOffsets().values().stream()
                .flatMap(offsets -> pairs(offsets).stream())
                .toList();
    }

    public static void deleteProducer(JsonNode request) {
        Session.admin().deleteProducerOffsets(producer(request)).join();
    }

    private static String producer(JsonNode request) {
        return request.get("producer").asText();
    }

    private static KvSnapshotLease lease(JsonNode request) {
        long duration = request.path("millis").asLong(3_600_000);
        return Session.admin().createKvSnapshotLease(request.get("lease").asText(), duration);
    }

    private static Map<TableBucket, Long> byBucket(JsonNode pairs) {
        Map<TableBucket, Long> numbers = new HashMap<>();
        pairs.forEach(pair -> numbers.put(Session.bucket(pair.get(0)), pair.get(1).asLong()));
        return numbers;
    }

    private static List<List<Object>> pairs(Map<TableBucket, Long> numbers) {
        return numbers.entrySet().stream()
                .map(entry -> List.of(Session.json(entry.getKey()), entry.getValue()))
                .toList();
    }
}
