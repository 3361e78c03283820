import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.metadata.DatabaseChange;
import org.apache.fluss.predicate.Predicate;
import org.apache.fluss.predicate.PredicateBuilder;
import org.apache.fluss.types.RowType;

/** What does not compile against clients before 1.0. */
public final class NewerCalls {
    private NewerCalls() {}

    /** An option that is null is reset. */
    public static void alterDatabase(JsonNode request) {
        List<DatabaseChange> changes = new ArrayList<>();
        request.get("options").forEachEntry((key, value) -> changes.add(value.isNull()
                ? DatabaseChange.reset(key)
                : DatabaseChange.set(key, value.asText())));
        Session.admin().alterDatabase(request.get("database").asText(), changes, false).join();
    }

    /** As readLog, with a filter that the first column is "above" a value. */
    public static Object readFilteredLog(JsonNode request) throws Exception {
        Table table = Session.table(request);
        RowType type = table.getTableInfo().getRowType();
        Object bound = Values.value(request.get("above"), type.getTypeAt(0));
        Predicate filter = new PredicateBuilder(type).greaterThan(0, bound);
        return Reads.records(table.newScan().filter(filter), type, request);
    }
}
