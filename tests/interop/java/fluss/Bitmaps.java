import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import org.roaringbitmap.RoaringBitmap;

/** The bytes that the aggregation function rbm32 merges. */
public final class Bitmaps {
    private Bitmaps() {}

    public static Object bitmap(JsonNode request) throws IOException {
        var bytes = new ByteArrayOutputStream();
        var bitmap = new RoaringBitmap();
        request.get("members").forEach(member -> bitmap.add(member.asInt()));
        bitmap.runOptimize();
        bitmap.serialize(new DataOutputStream(bytes));
        return Values.unsigned(bytes.toByteArray());
    }

    public static Object members(JsonNode request) throws IOException {
        var bytes = new ByteArrayInputStream(Values.bytes(request.get("bitmap")));
        var bitmap = new RoaringBitmap();
        bitmap.deserialize(new DataInputStream(bytes));
        return bitmap.toArray();
    }
}
