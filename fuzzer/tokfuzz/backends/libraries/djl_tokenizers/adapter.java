// Deep Java Library's binding of Hugging Face's crate. Like the reference, it is given only tokenizer.json.

import ai.djl.huggingface.tokenizers.Encoding;
import ai.djl.huggingface.tokenizers.HuggingFaceTokenizer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Map;
import java.util.regex.Pattern;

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

// Only from 0.26.0.
static Encoding encoding_of(HuggingFaceTokenizer djl, String text, String pair, boolean special) {
    return pair == null ? djl.encode(text, special, true) : djl.encode(text, pair, special, true);
}

// Only before 0.26.0.
static Encoding encoding_of(HuggingFaceTokenizer djl, String text, String pair, boolean special) {
    return pair == null ? djl.encode(text, special) : djl.encode(text, pair, special);
}

static long[][] encode_offsets(Loaded tokenizer, String text) {
    return spans_of(encoding_of(tokenizer.plain, text, null, false));
}

// DJL counts code points, as Python does, and not the UTF-16 units by which a Java string is indexed.
// A token that the post-processor or padding added has no span.
static long[][] spans_of(Encoding encoding) {
    return Arrays.stream(encoding.getCharTokenSpans())
            .map(span -> span == null ? new long[2] : new long[] {span.getStart(), span.getEnd()})
            .toArray(long[][]::new);
}

static long[] encode_word_ids(Loaded tokenizer, String text) {
    return encoding_of(tokenizer.plain, text, null, false).getWordIds();
}

static long[][] encode_inputs(Loaded tokenizer, String text, String pair, boolean add_special_tokens, int max_length,
        String truncation_strategy, boolean overflow, int stride, int pad_to, int pad_multiple, String output)
        throws IOException {
    var settings = Map.of(
            "truncation", max_length > 0 ? truncation_strategy : "false",
            "padding", pad_to > 0 ? "max_length" : String.valueOf(pad_multiple > 0),
            "maxLength", String.valueOf(Math.max(max_length, pad_to)),
            "modelMaxLength", String.valueOf(1 << 30),
            "stride", String.valueOf(stride),
            "padToMultipleOf", String.valueOf(pad_multiple));
    var djl = max_length + pad_to + pad_multiple == 0 ? tokenizer.plain : configured(tokenizer, settings);
    var windows = new ArrayList<Encoding>();
    windows.add(encoding_of(djl, text, pair, add_special_tokens));
    if (overflow) windows.addAll(Arrays.asList(windows.get(0).getOverflowing()));
    return windows.stream().map(window -> row_of(window, output)).toArray(long[][]::new);
}

static HuggingFaceTokenizer configured(Loaded tokenizer, Map<String, String> settings) throws IOException {
    if (!settings.equals(tokenizer.settings)) {
        var loaded = HuggingFaceTokenizer.newInstance(tokenizer.file, settings);
        if (tokenizer.latest != null) tokenizer.latest.close();
        tokenizer.latest = loaded;
        tokenizer.settings = settings;
    }
    return tokenizer.latest;
}

static long[] row_of(Encoding encoding, String output) {
    if (output.equals("offsets")) return Arrays.stream(spans_of(encoding)).flatMapToLong(Arrays::stream).toArray();
    if (output.equals("attention_mask")) return encoding.getAttentionMask();
    return output.equals("type_ids") ? encoding.getTypeIds() : encoding.getIds();
}

static String refuse_encode_inputs(Loaded tokenizer, int max_length, int pad_to, int pad_multiple) throws IOException {
    if (max_length + pad_to + pad_multiple == 0) return null;
    // DJL has one length for both, which it also rounds to the multiple.
    if (max_length > 0 && pad_to > 0 && (max_length != pad_to || pad_multiple > 0 && pad_to % pad_multiple > 0)) {
        return "one length to truncate at and another to pad to";
    }
    // Loading a larger file again would take so long that the call would count as a hang.
    if (Files.size(tokenizer.file) > 10_000_000) return "truncation or padding, with a file of over 10 MB";
    if (tokenizer.has_blocks == null) {
        var block = Pattern.compile("\"(truncation|padding)\"\\s*:\\s*\\{");
        tokenizer.has_blocks = block.matcher(Files.readString(tokenizer.file)).find();
    }
    // DJL would take the sides and the id from such a block.
    return tokenizer.has_blocks ? "truncation or padding, with a file that sets its own" : null;
}

// Only from 0.26.0.
static long[][] encode_batch(Loaded tokenizer, String[] texts) {
    Encoding[] encodings = tokenizer.plain.batchEncode(texts, false, false);
    return Arrays.stream(encodings).map(Encoding::getIds).toArray(long[][]::new);
}

// Only before 0.26.0.
static long[][] encode_batch(Loaded tokenizer, String[] texts) {
    return Arrays.stream(tokenizer.plain.batchEncode(texts, false)).map(Encoding::getIds).toArray(long[][]::new);
}

static String decode(Loaded tokenizer, long[] ids, boolean skip_special_tokens) {
    return tokenizer.plain.decode(ids, skip_special_tokens);
}

// Only from 0.20.0.
static String[] decode_batch(Loaded tokenizer, long[][] batch, boolean skip_special_tokens) {
    return tokenizer.plain.batchDecode(batch, skip_special_tokens);
}
