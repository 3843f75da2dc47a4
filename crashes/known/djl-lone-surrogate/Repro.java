// Bug: maven:ai.djl.huggingface:tokenizers: ids differ for "\ud800\U00010000" and the like
// Run: mvn -q dependency:copy-dependencies && java -cp 'target/dependency/*' Repro.java

import ai.djl.huggingface.tokenizers.Encoding;
import ai.djl.huggingface.tokenizers.HuggingFaceTokenizer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;

public class Repro {
    // DJL takes truncation and padding when it loads a file. `latest` is the last copy that was loaded with them.
    static class Loaded {
        Path file;
        HuggingFaceTokenizer plain, latest;
        Map<String, String> settings;
        Boolean has_blocks;
    }

    static Loaded load(String json_file) throws IOException {
        // These turn off DJL's telemetry and its downloads. Releases differ in which of them they read.
        for (String name : new String[] {"OPT_OUT_TRACKING", "ai.djl.offline", "offline"}) {
            System.setProperty(name, "true");
        }
        var loaded = new Loaded();
        loaded.file = Path.of(json_file);
        // By default, DJL truncates at 512 tokens and pads a batch.
        loaded.plain = HuggingFaceTokenizer.newInstance(loaded.file, Map.of("truncation", "false", "padding", "false"));
        return loaded;
    }

    static long[] encode(Loaded tokenizer, String text, boolean add_special_tokens) {
        return encoding_of(tokenizer.plain, text, null, add_special_tokens).getIds();
    }

    static Encoding encoding_of(HuggingFaceTokenizer djl, String text, String pair, boolean special) {
        return pair == null ? djl.encode(text, special, true) : djl.encode(text, pair, special, true);
    }

    public static void main(String[] arguments) throws Exception {
        var path = System.getenv().getOrDefault("TOKENIZER_FILE", "tokenizer.json");
        var tokenizer = load(path);
        System.out.println("loaded");

        var text = "\ud800\ud800\udc00";
        try {
            var actual = encode(tokenizer, text, false);
            System.out.println("result: " + json(actual));
            var wrong = new long[] {239, 191, 189, 239, 191, 189, 239, 191, 189, 239, 191, 189, 239, 191, 189, 239, 191, 189, 239, 191, 189, 239, 191, 189, 239, 191, 189};
            if (json(actual).equals(json(wrong))) throw new AssertionError("libraries may differ here, but not like this");
        } catch (Exception error) {
            System.out.println("error: " + error);
            throw error;
        }
    }

    // A string, a number or an array of such values as JSON. It is ASCII, so that lone surrogates survive.
    static String json(Object value) {
        if (value instanceof long[]) return java.util.Arrays.toString((long[]) value);
        if (value instanceof Object[]) {
            var items = new java.util.StringJoiner(", ", "[", "]");
            for (Object item : (Object[]) value) items.add(json(item));
            return items.toString();
        }
        if (!(value instanceof String)) return String.valueOf(value);
        var text = new StringBuilder("\"");
        for (char c : ((String) value).toCharArray()) {
            if (c >= ' ' && c <= '~' && c != '"' && c != '\\') text.append(c);
            else text.append("\\u").append(Integer.toHexString(0x10000 | c), 1, 5);
        }
        return text.append('"').toString();
    }
}
