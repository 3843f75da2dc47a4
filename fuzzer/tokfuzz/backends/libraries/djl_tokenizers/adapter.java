// Deep Java Library's binding of Hugging Face's crate. Like the reference, it is given only tokenizer.json.

import ai.djl.huggingface.tokenizers.Encoding;
import ai.djl.huggingface.tokenizers.HuggingFaceTokenizer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;

static HuggingFaceTokenizer load(String json_file) throws IOException {
    // These turn off DJL's telemetry and its downloads. Releases differ in which of them they read.
    for (String name : new String[] {"OPT_OUT_TRACKING", "ai.djl.offline", "offline"}) {
        System.setProperty(name, "true");
    }
    // By default, DJL truncates at 512 tokens and pads a batch.
    return HuggingFaceTokenizer.newInstance(Path.of(json_file), Map.of("truncation", "false", "padding", "false"));
}

// Only from 0.25.0.
static Encoding encoding_of(HuggingFaceTokenizer tokenizer, String text, boolean add_special_tokens) {
    return tokenizer.encode(text, add_special_tokens, false);
}

// Only before 0.25.0.
static Encoding encoding_of(HuggingFaceTokenizer tokenizer, String text, boolean add_special_tokens) {
    return tokenizer.encode(text, add_special_tokens);
}

static long[] encode(HuggingFaceTokenizer tokenizer, String text, boolean add_special_tokens) {
    return encoding_of(tokenizer, text, add_special_tokens).getIds();
}

// DJL counts code points, as Python does, and not the UTF-16 units by which a Java string is indexed.
static long[][] encode_offsets(HuggingFaceTokenizer tokenizer, String text) {
    return spans_of(encoding_of(tokenizer, text, false));
}

// A token that the post-processor or padding added has no span.
static long[][] spans_of(Encoding encoding) {
    return Arrays.stream(encoding.getCharTokenSpans())
            .map(span -> span == null ? new long[2] : new long[] {span.getStart(), span.getEnd()})
            .toArray(long[][]::new);
}

// Only from 0.25.0.
static long[][] encode_batch(HuggingFaceTokenizer tokenizer, String[] texts) {
    return Arrays.stream(tokenizer.batchEncode(texts, false, false)).map(Encoding::getIds).toArray(long[][]::new);
}

// Only before 0.25.0.
static long[][] encode_batch(HuggingFaceTokenizer tokenizer, String[] texts) {
    return Arrays.stream(tokenizer.batchEncode(texts, false)).map(Encoding::getIds).toArray(long[][]::new);
}

static String decode(HuggingFaceTokenizer tokenizer, long[] ids, boolean skip_special_tokens) {
    return tokenizer.decode(ids, skip_special_tokens);
}
