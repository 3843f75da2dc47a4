// Bug: maven:com.knuddels:jtokkit: ids differ for "\u1b4c'a" and the like (Unicode-table drift)
// Run: mvn -q dependency:copy-dependencies && java -cp 'target/dependency/*' Repro.java

import com.knuddels.jtokkit.Encodings;
import com.knuddels.jtokkit.api.Encoding;
import com.knuddels.jtokkit.api.EncodingRegistry;
import com.knuddels.jtokkit.api.EncodingType;
import com.knuddels.jtokkit.api.GptBytePairEncodingParams;
import com.knuddels.jtokkit.api.IntArrayList;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

public class Repro {
    static class Loaded {
        Encoding encoding;
        Collection<String> markers;
    }

    static Loaded load(String rank_file, String builtin_encoding, String java_pattern, Map<String, Integer> marker_ids)
            throws IOException {
        var loaded = new Loaded();
        loaded.encoding = open(rank_file, builtin_encoding, java_pattern, marker_ids);
        loaded.markers = List.copyOf(marker_ids.keySet());
        return loaded;
    }

    static Encoding open(String rank_file, String builtin_encoding, String java_pattern, Map<String, Integer> marker_ids)
            throws IOException {
        for (EncodingType type : EncodingType.values()) {
            if (type.getName().equals(builtin_encoding)) return new_registry().getEncoding(type);
        }
        Map<byte[], Integer> ranks = new HashMap<>();
        for (String line : Files.readAllLines(Path.of(rank_file))) {
            String[] words = line.trim().split("\\s+");
            if (words.length == 2) ranks.put(Base64.getDecoder().decode(words[0]), Integer.valueOf(words[1]));
        }
        var pattern = Pattern.compile(java_pattern, Pattern.UNICODE_CHARACTER_CLASS | Pattern.UNIX_LINES);
        var parameters = new GptBytePairEncodingParams("custom", pattern, ranks, marker_ids);
        return new_registry().registerGptBytePairEncoding(parameters).getEncoding("custom").get();
    }

    static EncodingRegistry new_registry() {
        return Encodings.newLazyEncodingRegistry();
    }

    static long[] encode(Loaded tokenizer, String text) {
        return to_array(tokenizer.encoding.encode(text));
    }

    static long[] to_array(IntArrayList ids) {
        return Arrays.stream(ids.toArray()).asLongStream().toArray();
    }

    public static void main(String[] arguments) throws Exception {
        var path = System.getenv().getOrDefault("TOKENIZER_FILE", "tiktoken.model");
        var builtin_encoding = "";
        var java_pattern = "[\\p{IsHan}]+|[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}&&[^\\p{IsHan}]]*[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}&&[^\\p{IsHan}]]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}&&[^\\p{IsHan}]]+[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}&&[^\\p{IsHan}]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";
        var marker_ids = java.util.Map.<String, Integer>ofEntries();
        var tokenizer = load(path, builtin_encoding, java_pattern, marker_ids);
        System.out.println("loaded");

        var text = "\u1b4c'a";
        try {
            var actual = encode(tokenizer, text);
            System.out.println("result: " + json(actual));
            var expected = new long[] {225, 173, 140, 256};
            if (!json(actual).equals(json(expected))) throw new AssertionError("expected " + json(expected));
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
