import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.apache.fluss.client.lookup.Lookup;
import org.apache.fluss.client.lookup.Lookuper;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.scanner.Scan;
import org.apache.fluss.client.table.scanner.ScanRecord;
import org.apache.fluss.client.table.scanner.batch.BatchScanner;
import org.apache.fluss.client.table.scanner.log.LogScanner;
import org.apache.fluss.client.table.scanner.log.ScanRecords;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.types.RowType;

/** Scans and lookups. */
public final class Reads {
    private static final Duration POLL = Duration.ofMillis(30);

    private Reads() {}

    public static Object readLog(JsonNode request) throws Exception {
        Table table = Session.table(request);
        return records(scan(table, request), projected(table, request), request);
    }

    /** From the "starts" on, until "count" records have come and a poll brings no more. */
    static List<Object> records(Scan scan, RowType type, JsonNode request) throws Exception {
        LogScanner scanner = scan.createLogScanner();
        try {
            request.get("starts").forEach(start -> subscribe(scanner, start));
            List<Object> found = new ArrayList<>();
            Instant deadline = Instant.now().plusSeconds(20);
            while (Instant.now().isBefore(deadline)) {
                ScanRecords polled = scanner.poll(POLL);
                if (polled.count() == 0 && found.size() >= request.get("count").asInt()) {
                    break;
                }
                for (TableBucket bucket : polled.buckets()) {
                    polled.records(bucket).forEach(each -> found.add(json(bucket, each, type)));
                }
            }
            return found;
        } finally {
            scanner.close();
        }
    }

    private static void subscribe(LogScanner scanner, JsonNode start) {
        TableBucket bucket = Session.bucket(start.get(0));
        if (bucket.getPartitionId() == null) {
            scanner.subscribe(bucket.getBucket(), start.get(1).asLong());
        } else {
            scanner.subscribe(bucket.getPartitionId(), bucket.getBucket(), start.get(1).asLong());
        }
    }

    private static Object json(TableBucket bucket, ScanRecord record, RowType type) {
        return Requests.object(
                "bucket", Session.json(bucket),
                "offset", record.logOffset(),
                "time", record.timestamp(),
                "change", record.getChangeType().shortString(),
                "row", Values.json(record.getRow(), type));
    }

    /** A bucket's "snapshot", or up to "limit" of its rows, or all of them. */
    public static Object readBucket(JsonNode request) throws IOException {
        Table table = Session.table(request);
        RowType type = projected(table, request);
        Scan scan = scan(table, request);
        if (request.has("limit")) {
            scan = scan.limit(request.get("limit").asInt());
        }
        TableBucket bucket = Session.bucket(request.get("bucket"));
        List<Object> rows = new ArrayList<>();
        try (BatchScanner scanner = request.has("snapshot")
                ? scan.createBatchScanner(bucket, request.get("snapshot").asLong())
                : scan.createBatchScanner(bucket)) {
            Duration wait = Duration.ofSeconds(1);
            var batch = scanner.pollBatch(wait);
            while (batch != null) {
                batch.forEachRemaining(row -> rows.add(Values.json(row, type)));
                batch.close();
                batch = scanner.pollBatch(wait);
            }
        }
        return rows;
    }

    /** For each key, its rows. A key has the primary key's columns, or those named in "by". */
    public static Object lookup(JsonNode request) {
        Table table = Session.table(request);
        RowType type = table.getTableInfo().getRowType();
        List<String> columns = table.getTableInfo().getPrimaryKeys();
        Lookup lookup = table.newLookup();
        if (request.has("by")) {
            columns = Requests.strings(request.get("by"));
            lookup = lookup.lookupBy(columns);
        }
        if (request.path("insert").asBoolean()) {
            lookup = lookup.enableInsertIfNotExists();
        }
        Lookuper lookuper = lookup.createLookuper();
        RowType keyType = type.project(columns);
        var pending = request.get("keys").valueStream()
                .map(key -> lookuper.lookup(Values.row(key, keyType)))
                .toList();
        return pending.stream()
                .map(found -> found.join().getRowList().stream()
                        .map(row -> Values.json(row, type))
                        .toList())
                .toList();
    }

    private static Scan scan(Table table, JsonNode request) {
        Scan scan = table.newScan();
        JsonNode columns = request.get("columns");
        return columns == null ? scan : scan.project(Requests.strings(columns));
    }

    private static RowType projected(Table table, JsonNode request) {
        RowType type = table.getTableInfo().getRowType();
        JsonNode columns = request.get("columns");
        return columns == null ? type : type.project(Requests.strings(columns));
    }
}
