import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.deletes.EqualityDeleteWriter;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;

/** Reads and maintains the Iceberg table at a request's "location", as another engine would. */
public final class Lakes {
    private static final HadoopTables TABLES = new HadoopTables(new Configuration());

    private Lakes() {}

    /** The rows whose columns have the values in "where". */
    public static Object read(JsonNode request) throws IOException {
        Expression filter = Expressions.alwaysTrue();
        for (var term : request.path("where").properties()) {
            JsonNode json = term.getValue();
            Object value = json.isNumber() ? json.asLong() : json.asText();
            filter = Expressions.and(filter, Expressions.equal(term.getKey(), value));
        }
        return records(load(request), filter).stream().map(Lakes::row).toList();
    }

    /** What a scan would open. */
    public static Object describe(JsonNode request) throws IOException {
        Table table = load(request);
        List<FileScanTask> tasks = tasks(table);
        List<Long> snapshots = new ArrayList<>();
        table.snapshots().forEach(snapshot -> snapshots.add(snapshot.snapshotId()));
        return Requests.object(
                "snapshots", snapshots,
                "specs", tasks.stream().map(task -> task.spec().specId()).distinct().toList(),
                "delete_formats", deletes(tasks).stream().map(DeleteFile::format).toList());
    }

    /**
     * Replaces all files by one for each partition. Rows are written backwards, so that a position
     * from before is wrong afterwards.
     */
    public static void compact(JsonNode request) throws IOException {
        Table table = load(request);
        RewriteFiles rewrite =
                table.newRewrite().validateFromSnapshot(table.currentSnapshot().snapshotId());
        List<FileScanTask> tasks = tasks(table);
        tasks.forEach(task -> rewrite.deleteFile(task.file()));
        deletes(tasks).forEach(rewrite::deleteFile);

        List<Record> records = records(table, Expressions.alwaysTrue());
        Collections.reverse(records);
        Map<PartitionKey, List<Record>> partitions = new HashMap<>();
        for (Record record : records) {
            PartitionKey key = new PartitionKey(table.spec(), table.schema());
            key.partition(new InternalRecordWrapper(table.schema().asStruct()).wrap(record));
            partitions.computeIfAbsent(key, unused -> new ArrayList<>()).add(record);
        }
        for (var partition : partitions.entrySet()) {
            rewrite.addFile(write(table, partition.getKey(), partition.getValue()));
        }
        rewrite.commit();
    }

    /** By the column "id", each row's id and the sequence number of its last change. */
    public static Object lineage(JsonNode request) throws IOException {
        Table table = load(request);
        Map<Object, Object> found = new TreeMap<>();
        var schema = MetadataColumns.schemaWithRowLineage(table.schema());
        try (var scan = IcebergGenerics.read(table).project(schema).build()) {
            for (Record record : scan) {
                found.put(
                        record.getField("id"),
                        List.of(
                                record.getField("_row_id"),
                                record.getField("_last_updated_sequence_number")));
            }
        }
        return found;
    }

    /** Deletes the rows that have this "id" from a table with no partitions, by an equality delete. */
    public static void deleteEqual(JsonNode request) throws IOException {
        Table table = load(request);
        var schema = table.schema().select("id");
        String location = table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet");
        EqualityDeleteWriter<Record> writer = Parquet.writeDeletes(table.io().newOutputFile(location))
                .forTable(table)
                .rowSchema(schema)
                .equalityFieldIds(schema.findField("id").fieldId())
                .createWriterFunc(GenericParquetWriter::create)
                .buildEqualityWriter();
        try (writer) {
            writer.write(GenericRecord.create(schema).copy("id", request.get("id").asInt()));
        }
        table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
    }

    public static void rewriteManifests(JsonNode request) {
        load(request).rewriteManifests().clusterBy(file -> 0).commit();
    }

    /** Leaves the current snapshot alone, and deletes the files that it does not need. */
    public static void expire(JsonNode request) {
        load(request).expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
    }

    private static Table load(JsonNode request) {
        return TABLES.load(request.get("location").asText());
    }

    private static List<Record> records(Table table, Expression filter) throws IOException {
        List<Record> records = new ArrayList<>();
        try (var scan = IcebergGenerics.read(table).where(filter).build()) {
            scan.forEach(records::add);
        }
        return records;
    }

    private static List<FileScanTask> tasks(Table table) throws IOException {
        List<FileScanTask> tasks = new ArrayList<>();
        try (var planned = table.newScan().planFiles()) {
            planned.forEach(tasks::add);
        }
        return tasks;
    }

    private static List<DeleteFile> deletes(List<FileScanTask> tasks) {
        Map<String, DeleteFile> distinct = new TreeMap<>();
        for (FileScanTask task : tasks) {
            for (DeleteFile file : task.deletes()) {
                distinct.put(file.location() + file.contentOffset(), file);
            }
        }
        return List.copyOf(distinct.values());
    }

    private static DataFile write(Table table, PartitionKey key, List<Record> records)
            throws IOException {
        String location = table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet");
        DataWriter<Record> writer = Parquet.writeData(table.io().newOutputFile(location))
                .forTable(table)
                .withPartition(key)
                .createWriterFunc(GenericParquetWriter::create)
                .build();
        try (writer) {
            records.forEach(writer::write);
        }
        return writer.toDataFile();
    }

    private static Map<String, Object> row(Record record) {
        Map<String, Object> row = new LinkedHashMap<>();
        for (var field : record.struct().fields()) {
            row.put(field.name(), json(record.getField(field.name())));
        }
        return row;
    }

    /** As samples.py describes. */
    private static Object json(Object value) {
        if (value instanceof Float real) {
            return real.doubleValue();
        } else if (value instanceof BigDecimal decimal) {
            return decimal.toPlainString();
        } else if (value instanceof ByteBuffer bytes) {
            return IntStream.range(bytes.position(), bytes.limit())
                    .map(i -> Byte.toUnsignedInt(bytes.get(i)))
                    .toArray();
        } else if (value instanceof LocalDate date) {
            return date.toEpochDay();
        } else if (value instanceof LocalTime time) {
            return time.toNanoOfDay() / 1_000_000;
        } else if (value instanceof LocalDateTime time) {
            return json(time.atOffset(ZoneOffset.UTC));
        } else if (value instanceof OffsetDateTime time) {
            Instant instant = time.toInstant();
            return List.of(instant.toEpochMilli(), instant.getNano() % 1_000_000);
        } else if (value instanceof List<?> elements) {
            return elements.stream().map(Lakes::json).toList();
        } else if (value instanceof Map<?, ?> map) {
            return map.entrySet().stream()
                    .map(entry -> Arrays.asList(json(entry.getKey()), json(entry.getValue())))
                    .toList();
        } else if (value instanceof Record record) {
            return row(record).values();
        }
        return value;
    }
}
