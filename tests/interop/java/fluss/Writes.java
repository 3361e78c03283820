import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.client.table.writer.TableWriter;
import org.apache.fluss.client.table.writer.Upsert;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.rpc.protocol.MergeMode;
import org.apache.fluss.types.RowType;

/** Appends, upserts and deletes. */
public final class Writes {
    private static TableWriter writer;
    private static RowType type;

    private Writes() {}

    public static void write(JsonNode request) {
        Table table = Session.table(request);
        type = table.getTableInfo().getRowType();
        writer = table.getTableInfo().hasPrimaryKey()
                ? upsertWriter(table, request)
                : table.newAppend().createWriter();
        writeAgain(request);
    }

    /** With the writer of the last write, which knows the table as it was then. */
    public static void writeAgain(JsonNode request) {
        List<CompletableFuture<?>> pending = new ArrayList<>();
        for (JsonNode json : request.get("rows")) {
            GenericRow row = Values.row(json, type);
            if (writer instanceof AppendWriter appends) {
                pending.add(appends.append(row));
            } else if (request.path("delete").asBoolean()) {
                pending.add(((UpsertWriter) writer).delete(row));
            } else {
                pending.add(((UpsertWriter) writer).upsert(row));
            }
        }
        writer.flush();
        pending.forEach(CompletableFuture::join);
    }

    private static UpsertWriter upsertWriter(Table table, JsonNode request) {
        Upsert upsert = table.newUpsert();
        if (request.has("columns")) {
            List<String> columns = Requests.strings(request.get("columns"));
            upsert = upsert.partialUpdate(columns.toArray(String[]::new));
        }
        if (request.path("overwrite").asBoolean()) {
            upsert = upsert.mergeMode(MergeMode.OVERWRITE);
        }
        return upsert.createWriter();
    }
}
