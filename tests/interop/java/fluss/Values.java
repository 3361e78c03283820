import com.fasterxml.jackson.databind.JsonNode;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.Decimal;
import org.apache.fluss.row.GenericArray;
import org.apache.fluss.row.GenericMap;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.row.InternalArray;
import org.apache.fluss.row.InternalMap;
import org.apache.fluss.row.InternalRow;
import org.apache.fluss.row.TimestampLtz;
import org.apache.fluss.row.TimestampNtz;
import org.apache.fluss.types.ArrayType;
import org.apache.fluss.types.DataType;
import org.apache.fluss.types.DecimalType;
import org.apache.fluss.types.MapType;
import org.apache.fluss.types.RowType;

/** Between Fluss's values and the JSON that samples.py describes. */
final class Values {
    private Values() {}

    static GenericRow row(JsonNode json, RowType type) {
        GenericRow row = new GenericRow(type.getFieldCount());
        for (int i = 0; i < json.size(); i++) {
            row.setField(i, value(json.get(i), type.getTypeAt(i)));
        }
        return row;
    }

    static Object value(JsonNode json, DataType type) {
        if (json.isNull()) {
            return null;
        }
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> json.asBoolean();
            case TINYINT -> (byte) json.asInt();
            case SMALLINT -> (short) json.asInt();
            case INTEGER, DATE, TIME_WITHOUT_TIME_ZONE -> json.asInt();
            case BIGINT -> json.asLong();
            case FLOAT -> (float) Double.parseDouble(json.asText());
            case DOUBLE -> Double.parseDouble(json.asText());
            case CHAR, STRING -> BinaryString.fromString(json.asText());
            case BINARY, BYTES -> bytes(json);
            case DECIMAL -> Decimal.fromBigDecimal(
                    new BigDecimal(json.asText()),
                    ((DecimalType) type).getPrecision(),
                    ((DecimalType) type).getScale());
            case TIMESTAMP_WITHOUT_TIME_ZONE ->
                    TimestampNtz.fromMillis(json.get(0).asLong(), json.get(1).asInt());
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                    TimestampLtz.fromEpochMillis(json.get(0).asLong(), json.get(1).asInt());
            case ARRAY -> array(json, ((ArrayType) type).getElementType());
            case MAP -> map(json, (MapType) type);
            case ROW -> row(json, (RowType) type);
        };
    }

    static byte[] bytes(JsonNode json) {
        byte[] bytes = new byte[json.size()];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) json.get(i).asInt();
        }
        return bytes;
    }

    private static GenericArray array(JsonNode json, DataType element) {
        return new GenericArray(json.valueStream().map(item -> value(item, element)).toArray());
    }

    private static GenericMap map(JsonNode json, MapType type) {
        Map<Object, Object> entries = new LinkedHashMap<>();
        for (JsonNode entry : json) {
            entries.put(
                    value(entry.get(0), type.getKeyType()),
                    value(entry.get(1), type.getValueType()));
        }
        return new GenericMap(entries);
    }

    static Object json(Object value, DataType type) {
        if (value == null) {
            return null;
        }
        return switch (type.getTypeRoot()) {
            case FLOAT -> ((Float) value).doubleValue();
            case CHAR, STRING -> value.toString();
            case BINARY, BYTES -> unsigned((byte[]) value);
            case DECIMAL -> ((Decimal) value).toBigDecimal().toPlainString();
            case TIMESTAMP_WITHOUT_TIME_ZONE -> List.of(
                    ((TimestampNtz) value).getMillisecond(),
                    ((TimestampNtz) value).getNanoOfMillisecond());
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> List.of(
                    ((TimestampLtz) value).getEpochMillisecond(),
                    ((TimestampLtz) value).getNanoOfMillisecond());
            case ARRAY -> elements((InternalArray) value, ((ArrayType) type).getElementType());
            case MAP -> entries((InternalMap) value, (MapType) type);
            case ROW -> fields((InternalRow) value, (RowType) type);
            default -> value;
        };
    }

    static int[] unsigned(byte[] bytes) {
        return IntStream.range(0, bytes.length).map(i -> Byte.toUnsignedInt(bytes[i])).toArray();
    }

    private static List<Object> fields(InternalRow row, RowType type) {
        List<Object> fields = new ArrayList<>();
        for (int i = 0; i < type.getFieldCount(); i++) {
            DataType field = type.getTypeAt(i);
            fields.add(json(InternalRow.createFieldGetter(field, i).getFieldOrNull(row), field));
        }
        return fields;
    }

    private static List<Object> elements(InternalArray array, DataType type) {
        InternalArray.ElementGetter getter = InternalArray.createElementGetter(type);
        return IntStream.range(0, array.size())
                .mapToObj(i -> json(getter.getElementOrNull(array, i), type))
                .toList();
    }

    private static List<List<Object>> entries(InternalMap map, MapType type) {
        List<Object> keys = elements(map.keyArray(), type.getKeyType());
        List<Object> values = elements(map.valueArray(), type.getValueType());
        return IntStream.range(0, map.size())
                .mapToObj(i -> Arrays.asList(keys.get(i), values.get(i)))
                .toList();
    }
}
