import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/** Flink SQL in a Fluss catalog. Jobs run on a mini-cluster in this process. */
public final class FlinkJobs {
    private static final String LOOPBACK = "127.0.0.1";

    private static MiniCluster cluster;
    private static String server;
    private static CloseableIterator<Row> running;

    private FlinkJobs() {}

    public static void connect(JsonNode request) throws Exception {
        server = request.get("server").asText();
        if (cluster == null) {
            Configuration settings = new Configuration();
            settings.setString("rest.bind-address", LOOPBACK);
            settings.setString("rest.bind-port", "0");
            settings.setString("jobmanager.bind-host", LOOPBACK);
            settings.setString("taskmanager.bind-host", LOOPBACK);
            cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                    .setConfiguration(settings)
                    .setCommonBindAddress(LOOPBACK)
                    .setNumSlotsPerTaskManager(4)
                    .build());
            cluster.start();
        }
    }

    /** Stops the query that was started. */
    public static void disconnect(JsonNode request) throws Exception {
        if (running != null) {
            CloseableIterator<Row> old = running;
            running = null;
            old.close();
        }
    }

    /** Runs "statements" to their end, and gives the rows of the last. */
    @SuppressWarnings("try")
    public static Object run(JsonNode request) throws Exception {
        List<Object> rows = new ArrayList<>();
        try (CloseableIterator<Row> results = execute(request).collect()) {
            results.forEachRemaining(row -> rows.add(json(row)));
        }
        return rows;
    }

    /** As run, but the last is a query that has no end. */
    public static void start(JsonNode request) throws Exception {
        disconnect(request);
        running = execute(request).collect();
    }

    /** The next "count" rows of that query. */
    public static Object take(JsonNode request) {
        List<Object> rows = new ArrayList<>();
        while (rows.size() < request.get("count").asInt()) {
            rows.add(json(running.next()));
        }
        return rows;
    }

    private static TableResult execute(JsonNode request) throws Exception {
        Configuration settings = new Configuration();
        settings.setString("execution.runtime-mode", request.get("mode").asText());
        settings.setString("parallelism.default", "2");
        settings.setString("restart-strategy.type", "none");
        settings.setString("table.local-time-zone", "UTC");
        settings.setString("table.dml-sync", "true");
        Requests.settings(request.path("settings")).forEach(settings::setString);
        settings.setString("execution.target", "remote");
        settings.setString("rest.address", LOOPBACK);
        settings.setString("rest.port", String.valueOf(cluster.getRestAddress().get().getPort()));
        TableEnvironment tables = TableEnvironment.create(
                EnvironmentSettings.newInstance().withConfiguration(settings).build());
        tables.executeSql(
                "CREATE CATALOG tarn WITH ('type' = 'fluss', 'bootstrap.servers' = '" + server + "')");
        tables.useCatalog("tarn");
        TableResult result = null;
        for (String statement : Requests.strings(request.get("statements"))) {
            result = tables.executeSql(statement);
        }
        return result;
    }

    /** The kind of change, and then the values. Only numbers are not given as text. */
    private static List<Object> json(Row row) {
        List<Object> values = new ArrayList<>(List.of(row.getKind().shortString()));
        for (int i = 0; i < row.getArity(); ++i) {
            Object value = row.getField(i);
            values.add(value == null || value instanceof Number ? value : value.toString());
        }
        return values;
    }
}
