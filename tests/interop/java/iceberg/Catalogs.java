import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.rest.RESTCatalog;

/** The REST client that Spark, Flink and Trino are built on. */
public final class Catalogs {
    private Catalogs() {}

    /** How many rows each table has, of the catalog with these "settings". */
    public static Object countRows(JsonNode request) throws IOException {
        Map<String, Integer> counts = new LinkedHashMap<>();
        try (var catalog = new RESTCatalog()) {
            catalog.setConf(new Configuration());
            catalog.initialize("tarn", Requests.settings(request.get("settings")));
            for (Namespace namespace : catalog.listNamespaces()) {
                for (TableIdentifier name : catalog.listTables(namespace)) {
                    try (var rows = IcebergGenerics.read(catalog.loadTable(name)).build()) {
                        for (Record row : rows) {
                            counts.merge(name.toString(), 1, Integer::sum);
                        }
                    }
                }
            }
        }
        return counts;
    }
}
