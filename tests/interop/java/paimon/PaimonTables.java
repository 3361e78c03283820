import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalArray;
import org.apache.paimon.data.InternalMap;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.fs.Path;
import org.apache.paimon.index.HashBucketAssigner;
import org.apache.paimon.options.ExpireConfig;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.schema.SchemaValidation;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.BatchTableCommit;
import org.apache.paimon.table.sink.BatchTableWrite;
import org.apache.paimon.table.sink.BatchWriteBuilder;
import org.apache.paimon.table.sink.RowPartitionKeyExtractor;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.table.source.Split;
import org.apache.paimon.table.source.StreamTableScan;
import org.apache.paimon.types.ArrayType;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.MapType;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.InternalRowUtils;
import org.apache.paimon.utils.TypeUtils;

/** Reads and writes a request's "table" in its "warehouse", as another engine would. */
@SuppressWarnings("try") // Paimon declares that any close() may be interrupted.
public final class PaimonTables {
    private PaimonTables() {}

    /** "where" is empty, or has a column, "is_null" or "equal", and a value. */
    public static Object read(JsonNode request) throws Exception {
        FileStoreTable table = load(request);
        ReadBuilder reads = table.newReadBuilder();
        JsonNode where = request.path("where");
        if (!where.isEmpty()) {
            int column = table.rowType().getFieldIndex(where.get(0).asText());
            PredicateBuilder tests = new PredicateBuilder(table.rowType());
            reads.withFilter(
                    where.get(1).asText().equals("is_null")
                            ? tests.isNull(column)
                            : tests.equal(column, parse(where.get(2), table.rowType().getTypeAt(column))));
        }
        return rows(reads, reads.newScan().plan().splits());
    }

    /** All that a streaming reader gets from the first snapshot on. */
    public static Object stream(JsonNode request) throws Exception {
        FileStoreTable table = load(request);
        long last = table.snapshotManager().latestSnapshotId();
        ReadBuilder reads = table.copyWithoutTimeTravel(Map.of("scan.snapshot-id", "1")).newReadBuilder();
        StreamTableScan scan = reads.newStreamScan();
        List<Object> rows = new ArrayList<>();
        do {
            rows.addAll(rows(reads, scan.plan().splits()));
        } while (scan.checkpoint() <= last);
        return Requests.object("rows", rows, "watermark", scan.watermark());
    }

    /** Upserts "rows" into a dynamic-bucket table, by the hash index that it finds there. */
    public static void upsert(JsonNode request) throws Exception {
        FileStoreTable table = load(request);
        long target = table.coreOptions().dynamicBucketTargetRowNum();
        var assigner =
                new HashBucketAssigner(
                        table.snapshotManager(), "java", table.store().newIndexFileHandler(), 1, 1, 0, target, -1);
        var keys = new RowPartitionKeyExtractor(table.schema());
        BatchWriteBuilder writes = table.newBatchWriteBuilder();
        try (BatchTableWrite write = writes.newWrite();
                BatchTableCommit commit = writes.newCommit()) {
            for (JsonNode values : request.get("rows")) {
                GenericRow row = new GenericRow(table.rowType().getFieldCount());
                for (var member : values.properties()) {
                    int column = table.rowType().getFieldIndex(member.getKey());
                    row.setField(column, parse(member.getValue(), table.rowType().getTypeAt(column)));
                }
                write.write(row, assigner.assign(keys.partition(row), keys.trimmedPrimaryKey(row).hashCode()));
            }
            commit.commit(write.prepareCommit());
        }
    }

    /** Compacts each bucket fully, as a dedicated job does. */
    public static void compact(JsonNode request) throws Exception {
        FileStoreTable table = load(request).copy(Map.of("write-only", "false"));
        BatchWriteBuilder writes = table.newBatchWriteBuilder();
        try (BatchTableWrite write = writes.newWrite();
                BatchTableCommit commit = writes.newCommit()) {
            for (var bucket : table.newSnapshotReader().bucketEntries()) {
                write.compact(bucket.partition(), bucket.bucket(), true);
            }
            commit.commit(write.prepareCommit());
        }
    }

    public static void expire(JsonNode request) throws Exception {
        var allButLast = ExpireConfig.builder().snapshotRetainMin(1).snapshotRetainMax(1).build();
        load(request).newExpireSnapshots().config(allButLast).expire();
    }

    private static FileStoreTable load(JsonNode request) throws Exception {
        var context = CatalogContext.create(new Path(request.get("warehouse").asText()));
        try (Catalog catalog = CatalogFactory.createCatalog(context)) {
            var name = Identifier.create("fluss", request.get("table").asText());
            FileStoreTable table = (FileStoreTable) catalog.getTable(name);
            SchemaValidation.validateTableSchema(table.schema());
            return table;
        }
    }

    private static Object parse(JsonNode value, DataType type) {
        return value.isNull() ? null : TypeUtils.castFromString(value.asText(), type);
    }

    private static List<Object> rows(ReadBuilder reads, List<Split> splits) throws Exception {
        List<Object> rows = new ArrayList<>();
        for (Split split : splits) {
            var reader = reads.newRead().executeFilter().createReader(split);
            reader.forEachRemaining(
                    row -> {
                        Map<String, Object> fields = fields(row, reads.readType());
                        fields.put("__change", row.getRowKind().shortString());
                        fields.put("__lake_bucket", ((DataSplit) split).bucket());
                        rows.add(fields);
                    });
        }
        return rows;
    }

    private static Map<String, Object> fields(InternalRow row, RowType type) {
        Map<String, Object> fields = new LinkedHashMap<>();
        for (int i = 0; i < type.getFieldCount(); i++) {
            DataType part = type.getTypeAt(i);
            fields.put(type.getFieldNames().get(i), plain(InternalRowUtils.get(row, i, part), part));
        }
        return fields;
    }

    private static List<Object> elements(InternalArray array, DataType type) {
        List<Object> elements = new ArrayList<>();
        for (int i = 0; i < array.size(); i++) {
            elements.add(plain(InternalRowUtils.get(array, i, type), type));
        }
        return elements;
    }

    /** A map is its keys and its values; bytes are hexadecimal; a decimal or a timestamp is text. */
    private static Object plain(Object value, DataType type) {
        if (value instanceof InternalRow row) {
            return fields(row, (RowType) type);
        }
        if (value instanceof InternalArray array) {
            return elements(array, ((ArrayType) type).getElementType());
        }
        if (value instanceof InternalMap map) {
            MapType parts = (MapType) type;
            return List.of(
                    elements(map.keyArray(), parts.getKeyType()),
                    elements(map.valueArray(), parts.getValueType()));
        }
        if (value instanceof byte[] bytes) {
            return HexFormat.of().formatHex(bytes);
        }
        boolean isJson = value == null || value instanceof Number || value instanceof Boolean;
        return isJson ? value : value.toString();
    }
}
