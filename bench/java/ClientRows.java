import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.Map;
import java.util.SplittableRandom;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.scanner.ScanRecord;
import org.apache.fluss.client.table.scanner.log.LogScanner;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.row.InternalRow;
import org.apache.fluss.row.TimestampLtz;

/** What tarn_bench's row-append and row-poll do, with Fluss's Java client at its defaults. */
public final class ClientRows {
    private static final long START_MS = 1_777_593_600_000L;
    private static final long DAY_MS = 86_400_000L;
    private static final String[] TYPES = {
        "login", "search", "view", "order", "pay", "ship", "review", "logout"
    };
    private static final String PAYLOAD = "{\"session\":\"%012x\",\"page\":\"/products/%d\","
            + "\"amount\":%d.%02d,\"currency\":\"EUR\",\"client\":\"web\"}";
    private static final GenericRow[] POOL = events(200_000);

    private static Connection connection;

    private ClientRows() {}

    public static void connect(JsonNode request) {
        connection = ConnectionFactory.createConnection(
                Configuration.fromMap(Map.of("bootstrap.servers", request.get("server").asText())));
    }

    public static Object append(JsonNode request) {
        AppendWriter writer = table(request).newAppend().createWriter();
        long rows = request.get("rows").asLong();
        long checksum = 0;
        for (long i = 0; i < rows; ++i) {
            GenericRow row = POOL[(int) (i % POOL.length)];
            checksum += row.getTimestampLtz(1, 3).getEpochMillisecond();
            writer.append(row);
        }
        writer.flush();
        return Map.of("rows", rows, "checksum", checksum);
    }

    /** Text stays UTF-8, as it does in C++. */
    @SuppressWarnings("try")
    public static Object poll(JsonNode request) throws Exception {
        Table table = table(request);
        long wanted = request.get("rows").asLong();
        long rows = 0;
        long bytes = 0;
        long checksum = 0;
        try (LogScanner scanner = table.newScan().createLogScanner()) {
            for (int bucket = 0; bucket < table.getTableInfo().getNumBuckets(); ++bucket) {
                scanner.subscribeFromBeginning(bucket);
            }
            while (rows < wanted) {
                for (ScanRecord record : scanner.poll(Duration.ofSeconds(1))) {
                    InternalRow row = record.getRow();
                    checksum += row.getTimestampLtz(1, 3).getEpochMillisecond();
                    bytes += row.getString(0).getSizeInBytes() + row.getString(2).getSizeInBytes()
                            + row.getString(3).getSizeInBytes();
                    ++rows;
                }
            }
            return Map.of("rows", rows, "bytes", bytes, "checksum", checksum);
        }
    }

    private static Table table(JsonNode request) {
        return connection.getTable(TablePath.of("fluss", request.get("table").asText()));
    }

    private static GenericRow[] events(int count) {
        SplittableRandom random = new SplittableRandom(1);
        GenericRow[] rows = new GenericRow[count];
        for (int i = 0; i < count; ++i) {
            String payload = PAYLOAD.formatted(
                    random.nextLong(1L << 48), random.nextInt(10_000), random.nextInt(500),
                    random.nextInt(100));
            rows[i] = GenericRow.of(
                    BinaryString.fromString("user-" + random.nextInt(100_000)),
                    TimestampLtz.fromEpochMillis(START_MS + i % 30 * DAY_MS + random.nextLong(DAY_MS)),
                    BinaryString.fromString(TYPES[random.nextInt(TYPES.length)]),
                    BinaryString.fromString(payload));
        }
        return rows;
    }
}
