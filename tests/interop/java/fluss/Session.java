import com.fasterxml.jackson.databind.JsonNode;
import java.util.Arrays;
import java.util.List;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TablePath;

/** The driver's one connection, and the ways in which requests name things. */
public final class Session {
    private static Connection connection;

    private Session() {}

    public static void connect(JsonNode request) {
        Configuration settings = Configuration.fromMap(Requests.settings(request.path("settings")));
        settings.setString("bootstrap.servers", request.get("server").asText());
        settings.setString("client.writer.batch-timeout", "10ms");
        settings.setString("client.lookup.batch-timeout", "10ms");
        settings.setString("client.scanner.log.fetch.wait-max-time", "20ms");
        connection = ConnectionFactory.createConnection(settings);
    }

    /** Closing takes seconds, so nothing waits for it. */
    public static void disconnect(JsonNode request) {
        Connection old = connection;
        connection = null;
        if (old != null) {
            new Thread(() -> close(old)).start();
        }
    }

    private static void close(Connection old) {
        try {
            old.close();
        } catch (Exception failure) {
            failure.printStackTrace();
        }
    }

    static Admin admin() {
        return connection.getAdmin();
    }

    static TablePath path(JsonNode request) {
        String database = request.path("database").asText("fluss");
        return TablePath.of(database, request.get("table").asText());
    }

    static Table table(JsonNode request) {
        return connection.getTable(path(request));
    }

    /** A bucket is [table id, partition id or null, number]. */
    static TableBucket bucket(JsonNode json) {
        Long partition = json.get(1).isNull() ? null : json.get(1).asLong();
        return new TableBucket(json.get(0).asLong(), partition, json.get(2).asInt());
    }

    static List<Object> json(TableBucket bucket) {
        return Arrays.asList(bucket.getTableId(), bucket.getPartitionId(), bucket.getBucket());
    }
}
