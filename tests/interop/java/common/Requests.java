import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Answers each JSON line of standard input with one on standard output. A request's "call" names a
 * public static method of one of the classes on the command line.
 */
public final class Requests {
    private static final JsonMapper JSON =
            JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();

    private Requests() {}

    public static void main(String[] classes) throws IOException, ReflectiveOperationException {
        Map<String, Method> calls = new LinkedHashMap<>();
        for (String name : classes) {
            for (Method method : Class.forName(name).getMethods()) {
                calls.put(method.getName(), method);
            }
        }
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            JsonNode request = JSON.readTree(line);
            Object answer = answer(calls.get(request.get("call").asText()), request);
            System.out.println(JSON.writeValueAsString(answer));
        }
        // The libraries leave threads behind.
        System.exit(0);
    }

    private static Object answer(Method call, JsonNode request) throws IllegalAccessException {
        try {
            return Collections.singletonMap("result", call.invoke(null, request));
        } catch (InvocationTargetException failure) {
            failure.getCause().printStackTrace();
            List<String> causes = new ArrayList<>();
            for (Throwable cause = failure.getCause(); cause != null; cause = cause.getCause()) {
                causes.add(cause.toString());
            }
            return Map.of("error", String.join("\n", causes));
        }
    }

    static List<String> strings(JsonNode array) {
        return array.valueStream().map(JsonNode::asText).toList();
    }

    static Map<String, String> settings(JsonNode object) {
        Map<String, String> found = new LinkedHashMap<>();
        object.forEachEntry((key, value) -> found.put(key, value.asText()));
        return found;
    }

    /** An object of names and values in turn, which may be null. */
    static Map<String, Object> object(Object... members) {
        Map<String, Object> made = new LinkedHashMap<>();
        for (int i = 0; i < members.length; i += 2) {
            made.put((String) members[i], members[i + 1]);
        }
        return made;
    }
}
