import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.fluss.config.cluster.AlterConfig;
import org.apache.fluss.config.cluster.AlterConfigOpType;
import org.apache.fluss.metadata.AggFunctionType;
import org.apache.fluss.metadata.AggFunctions;
import org.apache.fluss.metadata.DatabaseDescriptor;
import org.apache.fluss.metadata.PartitionInfo;
import org.apache.fluss.metadata.PartitionSpec;
import org.apache.fluss.metadata.Schema;
import org.apache.fluss.metadata.TableChange;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.metadata.TableInfo;
import org.apache.fluss.types.DataType;
import org.apache.fluss.types.DataTypeParser;

/** Databases, tables and partitions. */
public final class Tables {
    private Tables() {}

    public static void createDatabase(JsonNode request) {
        DatabaseDescriptor descriptor = DatabaseDescriptor.builder()
                .comment(request.path("comment").asText())
                .customProperties(Requests.settings(request.path("options")))
                .build();
        Session.admin().createDatabase(database(request), descriptor, false).join();
    }

    public static Object databaseInfo(JsonNode request) {
        DatabaseDescriptor found =
                Session.admin().getDatabaseInfo(database(request)).join().getDatabaseDescriptor();
        return Requests.object(
                "comment", found.getComment().orElse(null),
                "options", found.getCustomProperties(),
                "tables", Session.admin().listTables(database(request)).join());
    }

    /** By name, how many tables each has. */
    public static Object databases(JsonNode request) {
        Map<String, Integer> counts = new TreeMap<>();
        for (var summary : Session.admin().listDatabaseSummaries().join()) {
            counts.put(summary.getDatabaseName(), summary.getTableCount());
        }
        return counts;
    }

    public static void dropDatabase(JsonNode request) {
        boolean cascade = request.path("cascade").asBoolean();
        Session.admin().dropDatabase(database(request), false, cascade).join();
    }

    /** Sets the cluster's keys in "set", deletes those in "unset", and gives all of them. */
    public static Object configure(JsonNode request) {
        List<AlterConfig> changes = new ArrayList<>();
        Requests.settings(request.path("set"))
                .forEach((key, value) -> changes.add(new AlterConfig(key, value, AlterConfigOpType.SET)));
        for (String key : Requests.strings(request.path("unset"))) {
            changes.add(new AlterConfig(key, null, AlterConfigOpType.DELETE));
        }
        Session.admin().alterClusterConfigs(changes).join();
        Map<String, Object> entries = new TreeMap<>();
        for (var entry : Session.admin().describeClusterConfigs().join()) {
            entries.put(entry.key(), Arrays.asList(entry.value(), entry.source()));
        }
        return entries;
    }

    public static void createTable(JsonNode request) {
        TableDescriptor.Builder table = TableDescriptor.builder()
                .schema(schema(request))
                .partitionedBy(Requests.strings(request.path("partition_key")))
                .distributedBy(
                        request.path("buckets").asInt(1),
                        Requests.strings(request.path("bucket_key")));
        Requests.settings(request.path("options")).forEach((key, value) -> {
            if (key.startsWith("table.")) {
                table.property(key, value);
            } else {
                table.customProperty(key, value);
            }
        });
        Session.admin().createTable(Session.path(request), table.build(), false).join();
    }

    private static Schema schema(JsonNode request) {
        Schema.Builder schema = Schema.newBuilder();
        Requests.settings(request.get("columns")).forEach((name, text) -> {
            DataType type = DataTypeParser.parse(text);
            JsonNode aggregate = request.path("aggregates").get(name);
            if (aggregate == null) {
                schema.column(name, type);
            } else {
                AggFunctionType function = AggFunctionType.fromString(aggregate.get(0).asText());
                Map<String, String> parameters = Requests.settings(aggregate.path(1));
                schema.column(name, type, AggFunctions.of(function, parameters));
            }
        });
        if (request.has("key")) {
            schema.primaryKey(Requests.strings(request.get("key")));
        }
        if (request.has("auto_increment")) {
            schema.enableAutoIncrement(request.get("auto_increment").asText());
        }
        return schema.build();
    }

    /** An option that is null is reset. */
    public static void alterTable(JsonNode request) {
        List<TableChange> changes = new ArrayList<>();
        request.path("options").forEachEntry((key, value) -> changes.add(
                value.isNull() ? TableChange.reset(key) : TableChange.set(key, value.asText())));
        var last = TableChange.ColumnPosition.last();
        Requests.settings(request.path("add")).forEach((name, type) -> changes.add(
                TableChange.addColumn(name, DataTypeParser.parse(type), null, last)));
        Session.admin().alterTable(Session.path(request), changes, false).join();
    }

    public static void dropTable(JsonNode request) {
        Session.admin().dropTable(Session.path(request), false).join();
    }

    public static Object tableInfo(JsonNode request) {
        TableInfo info = Session.admin().getTableInfo(Session.path(request)).join();
        Map<String, String> options = new TreeMap<>(info.getProperties().toMap());
        options.putAll(info.getCustomProperties().toMap());
        return Requests.object(
                "id", info.getTableId(),
                "schema_id", info.getSchemaId(),
                "columns", info.getRowType().getFieldNames(),
                "buckets", info.getNumBuckets(),
                "partitioned", info.isPartitioned(),
                "options", options);
    }

    public static Object rowCount(JsonNode request) {
        return Session.admin().getTableStats(Session.path(request)).join().getRowCount();
    }

    public static void createPartition(JsonNode request) {
        Session.admin().createPartition(Session.path(request), spec(request), false).join();
    }

    public static void dropPartition(JsonNode request) {
        Session.admin().dropPartition(Session.path(request), spec(request), false).join();
    }

    /** By name, their ids. */
    public static Object partitions(JsonNode request) {
        var listed = request.has("spec")
                ? Session.admin().listPartitionInfos(Session.path(request), spec(request))
                : Session.admin().listPartitionInfos(Session.path(request));
        Map<String, Long> ids = new TreeMap<>();
        for (PartitionInfo partition : listed.join()) {
            ids.put(partition.getPartitionName(), partition.getPartitionId());
        }
        return ids;
    }

    private static String database(JsonNode request) {
        return request.get("database").asText();
    }

    private static PartitionSpec spec(JsonNode request) {
        return new PartitionSpec(Requests.settings(request.get("spec")));
    }
}
