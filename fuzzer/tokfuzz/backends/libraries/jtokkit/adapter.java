// JTokkit. One of OpenAI's encodings is served by the library's own copy of it, which may have a splitter of its
// own. Any other rank file is registered as a custom encoding.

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
import java.util.regex.PatternSyntaxException;
import java.util.stream.Collectors;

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

static String refuse_load(String java_pattern) {
    String reason = "the split pattern has no equivalent in Java";
    if (java_pattern == null) return "it needs a split pattern";
    try {
        Pattern.compile(java_pattern);
    } catch (PatternSyntaxException error) {
        return reason;
    }
    // Java accepts a class such as [[:alpha:]], but takes it for a list of characters.
    return java_pattern.contains("[[:") ? reason : null;
}

// Only from 0.5.0.
static EncodingRegistry new_registry() {
    return Encodings.newLazyEncodingRegistry();
}

// Only before 0.5.0.
static EncodingRegistry new_registry() {
    return Encodings.newDefaultEncodingRegistry();
}

static long[] encode(Loaded tokenizer, String text) {
    return to_array(tokenizer.encoding.encode(text));
}

// The library documents that it cannot encode a marker.
static String refuse_encode(Loaded tokenizer, String text) {
    for (String marker : tokenizer.markers) if (text.contains(marker)) return "a marker";
    return null;
}

// Only from 0.2.0.
static long[] encode_ordinary(Loaded tokenizer, String text) {
    return to_array(tokenizer.encoding.encodeOrdinary(text));
}

static long count_tokens(Loaded tokenizer, String text) {
    return tokenizer.encoding.countTokens(text);
}

static String refuse_count_tokens(Loaded tokenizer, String text) {
    return refuse_encode(tokenizer, text);
}

// Only from 0.2.0.
static long count_ordinary(Loaded tokenizer, String text) {
    return tokenizer.encoding.countTokensOrdinary(text);
}

static String decode(Loaded tokenizer, long[] ids) {
    return tokenizer.encoding.decode(to_list(ids));
}

// Only from 1.0.0.
static long[] to_array(IntArrayList ids) {
    return Arrays.stream(ids.toArray()).asLongStream().toArray();
}

// Only before 1.0.0.
static long[] to_array(List<Integer> ids) {
    return ids.stream().mapToLong(id -> id).toArray();
}

// Only from 1.0.0.
static IntArrayList to_list(long[] ids) {
    var list = new IntArrayList();
    for (long id : ids) list.add((int) id);
    return list;
}

// Only before 1.0.0.
static List<Integer> to_list(long[] ids) {
    return Arrays.stream(ids).mapToObj(id -> (int) id).collect(Collectors.toList());
}
