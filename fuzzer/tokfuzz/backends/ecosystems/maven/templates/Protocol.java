import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Parameter;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;

/** Serves the functions of the class `Host` over tokfuzz's JSON-lines protocol. */
final class Protocol {
    private static final int PROTOCOL = 1;
    private static final Gson GSON = new Gson();
    private static final Map<String, Method> FUNCTIONS = new HashMap<>();

    private static Object tokenizer;

    /** `operations` is a JSON list of what is on offer. `results` is a JSON object that names each reply's field. */
    static void serve(String version, String operations, String results) throws IOException {
        // Standard output carries the protocol, so whatever a library logs goes to standard error.
        var replies = new FileOutputStream(FileDescriptor.out);
        System.setOut(System.err);
        for (Method function : Host.class.getDeclaredMethods()) FUNCTIONS.put(function.getName(), function);
        JsonObject resultFields = JsonParser.parseString(results).getAsJsonObject();

        var requests = new BufferedReader(new InputStreamReader(System.in, UTF_8), 1 << 16);
        for (String line; (line = requests.readLine()) != null; ) {
            String reply;
            try {
                JsonObject request = JsonParser.parseString(line).getAsJsonObject();
                reply = request.has("op")
                        ? answer(request, resultFields)
                        : load(request.getAsJsonObject("tokenizer"), version, operations);
            } catch (Throwable thrown) {
                reply = failure(thrown instanceof InvocationTargetException ? thrown.getCause() : thrown);
            }
            replies.write(("{" + reply + "}\n").getBytes(UTF_8));
        }
    }

    private static String load(JsonObject fields, String version, String operations) throws Exception {
        refuse("load", fields);
        tokenizer = call("load", fields);
        var conditions = FUNCTIONS.containsKey("conditional_operations")
                ? (Map<?, ?>) call("conditional_operations", fields)
                : Map.of();
        Object[] offered = Arrays.stream(GSON.fromJson(operations, String[].class))
                .filter(op -> !Boolean.FALSE.equals(conditions.get(op)))
                .toArray();
        return String.join(", ", member("protocol", PROTOCOL), member("version", version),
                member("operations", offered), member("lone_surrogates", true));
    }

    private static String answer(JsonObject request, JsonObject resultFields) throws Exception {
        String op = request.get("op").getAsString();
        String field = resultFields.get(op).getAsString();
        refuse(op, request);
        Object result = call(op, request);
        return field.equals("ids") ? packed((long[]) result) : member(field, result);
    }

    /** Passes each parameter the field of that name. A missing field gives the default of the parameter's type. */
    private static Object call(String name, JsonObject fields) throws Exception {
        Method function = FUNCTIONS.get(name);
        Parameter[] parameters = function.getParameters();
        Object[] values = new Object[parameters.length];
        for (int i = 0; i < values.length; i++) {
            Parameter parameter = parameters[i];
            JsonElement field = fields.get(parameter.getName());
            if (parameter.getName().equals("tokenizer")) values[i] = tokenizer;
            else if (field == null) values[i] = Array.get(Array.newInstance(parameter.getType(), 1), 0);
            else values[i] = GSON.fromJson(field, parameter.getParameterizedType());
        }
        return function.invoke(null, values);
    }

    private static void refuse(String function, JsonObject fields) throws Exception {
        Object reason = FUNCTIONS.containsKey("refuse_" + function) ? call("refuse_" + function, fields) : null;
        if (reason != null) throw new Unsupported((String) reason);
    }

    /** An Error, such as StackOverflowError, is a crash: it passes through a caller's `catch (Exception e)`. */
    private static String failure(Throwable thrown) {
        if (thrown instanceof Unsupported) return member("unsupported", thrown.getMessage());
        return member(thrown instanceof Error ? "crash" : "error", thrown.toString());
    }

    private static String packed(long[] ids) {
        ByteBuffer bytes = ByteBuffer.allocate(4 * ids.length).order(ByteOrder.LITTLE_ENDIAN);
        for (long id : ids) bytes.putInt((int) id);
        return "\"packed\": \"" + Base64.getEncoder().encodeToString(bytes.array()) + "\"";
    }

    private static String member(String name, Object value) {
        return "\"" + name + "\": " + Host.json(value);
    }

    private static final class Unsupported extends Exception {
        Unsupported(String reason) {
            super(reason, null, false, false);
        }
    }
}
