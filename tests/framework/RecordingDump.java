import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.StringJoiner;
import jdk.jfr.Timespan;
import jdk.jfr.Timestamp;
import jdk.jfr.ValueDescriptor;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedObject;
import jdk.jfr.consumer.RecordingFile;

/**
 * For each path on standard input, prints one line of JSON with all that the JDK's parser finds in
 * that recording. `jfr print --json` repeats every stack in full; here an object that events share
 * is printed once, in "objects", and referred to as {"@": index}.
 */
public class RecordingDump {
    private final Map<RecordedObject, Integer> indexes = new IdentityHashMap<>();
    private final StringJoiner objects = new StringJoiner(",", "[", "]");

    public static void main(String[] arguments) throws Exception {
        var paths = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream out = System.out;

        for (String path; (path = paths.readLine()) != null; out.flush()) {
            try {
                out.println(new RecordingDump().dump(Path.of(path)));
            } catch (Exception | InternalError | StackOverflowError e) {
                out.println("{\"error\":" + quote(e.toString()) + "}");
            }
        }
    }

    private String dump(Path path) throws Exception {
        var events = new StringJoiner(",", "[", "]");
        var types = new StringJoiner(",", "{", "}");

        try (var file = new RecordingFile(path)) {
            for (var type : file.readEventTypes())
                types.add(quote(type.getName()) + ":" + type.getId());
            while (file.hasMoreEvents()) {
                RecordedEvent event = file.readEvent();
                events.add("[" + quote(event.getEventType().getName()) + "," + fields(event) + "]");
            }
        }
        return "{\"types\":" + types + ",\"objects\":" + objects + ",\"events\":" + events + "}";
    }

    private String fields(RecordedObject object) {
        var json = new StringJoiner(",", "{", "}");

        for (ValueDescriptor field : object.getFields())
            json.add(quote(field.getName()) + ":" + field(object, field));
        return json.toString();
    }

    private String field(RecordedObject object, ValueDescriptor field) {
        if (field.getAnnotation(Timestamp.class) != null) {
            Instant time = object.getInstant(field.getName());
            return nanoseconds(time.getEpochSecond(), time.getNano());
        }
        if (field.getAnnotation(Timespan.class) != null) {
            Duration span = object.getDuration(field.getName());
            return nanoseconds(span.getSeconds(), span.getNano());
        }
        return value(object.getValue(field.getName()));
    }

    /** The JDK gives a missing time as an extreme one. */
    private static String nanoseconds(long seconds, int nanos) {
        boolean missing = seconds < -9_000_000_000L || seconds > 9_000_000_000L;

        return missing ? "null" : Long.toString(seconds * 1_000_000_000L + nanos);
    }

    private String value(Object value) {
        if (value instanceof RecordedObject object)
            return "{\"@\":" + index(object) + "}";
        if (value instanceof Object[] array) {
            var json = new StringJoiner(",", "[", "]");

            for (Object element : array)
                json.add(value(element));
            return json.toString();
        }
        if (value instanceof String || value instanceof Character)
            return quote(value.toString());
        return String.valueOf(value);
    }

    /** An object follows those that it refers to. */
    private int index(RecordedObject object) {
        if (!indexes.containsKey(object)) {
            objects.add(fields(object));
            indexes.put(object, indexes.size());
        }
        return indexes.get(object);
    }

    private static String quote(String text) {
        var json = new StringBuilder("\"");

        for (char c : text.toCharArray()) {
            if (c < ' ' || c > '~' || c == '"' || c == '\\')
                json.append(String.format("\\u%04x", (int) c));
            else
                json.append(c);
        }
        return json.append('"').toString();
    }
}
